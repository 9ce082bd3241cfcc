#include "partition/src/mapping/separator.hpp"

#include <algorithm>
#include <cmath>
#include <queue>
#include <utility>

namespace graft {

SeparatorSearch::SeparatorSearch(const Csr& graph, std::span<const double> weights, double leeway)
    : graph_(&graph), weights_(weights), leeway_(leeway), side_(graph.rows(), kOutside), links_(graph.rows()) {}

void SeparatorSearch::move(Index vertex, Side to, const auto& note_neighbour) {
  const Side from = std::exchange(side_[vertex], to);
  weight_[from] -= weights_[vertex] / total_weight_;
  weight_[to] += weights_[vertex] / total_weight_;
  const int joins = to == kSeparator ? 1 : -1;
  separator_size_ += joins;
  if (to == kSeparator) separator_.push_back(vertex);
  const Side side = to == kSeparator ? from : to;
  for (const Index neighbour : (*graph_)[vertex]) {
    links_[neighbour][side] -= joins;
    note_neighbour(neighbour);
  }
}

/// The first separator has, of each cut edge, the end with more of them.
void SeparatorSearch::start(std::span<const Index> vertices, std::span<const Side> sides) {
  weight_ = {};
  total_weight_ = 0;
  for (const Index vertex : vertices) total_weight_ += weights_[vertex];
  for (std::size_t i = 0; i < vertices.size(); ++i) {
    side_[vertices[i]] = sides[i];
    weight_[sides[i]] += weights_[vertices[i]] / total_weight_;
  }
  std::vector<std::pair<Index, Index>> boundary;
  for (const Index vertex : vertices) {
    std::array<Index, 4> links{};
    for (const Index neighbour : (*graph_)[vertex]) ++links[side_[neighbour]];
    links_[vertex] = {links[kFirst], links[kSecond]};
    if (const Index cut = links[1 - side_[vertex]]; cut > 0) boundary.emplace_back(-cut, vertex);
  }
  std::ranges::sort(boundary);
  separator_.clear();
  separator_size_ = 0;
  for (const auto& [cut, vertex] : boundary) {
    if (links_[vertex][1 - side_[vertex]] > 0) move(vertex, kSeparator, [](Index) {});
  }
  first_size_ = separator_size_;
}

/// What the first side has too much, if the separator is shared out as all should be.
double SeparatorSearch::excess() const { return weight_[kFirst] + (share_ * weight_[kSeparator]) - share_; }

double SeparatorSearch::cost() const {
  constexpr double kTolerance = 0.01;
  constexpr double kPenalty = 10;
  const double movable = leeway_ * weight_[kSeparator] * (excess() > 0 ? share_ : 1 - share_);
  const double unbalanced = std::max(0.0, ((std::abs(excess()) - movable) / std::min(share_, 1 - share_)) - kTolerance);
  return separator_size_ + (kPenalty * unbalanced * first_size_);
}

/// Makes the best moves to one side, worse ones too for a while, and goes back to the best state on the way. Returns
/// whether that is better than the first.
bool SeparatorSearch::sweep_towards(Side side) {
  constexpr Index kMostPulled = 8;
  const Index patience = 50 + (separator_size_ / 20);
  const auto other = static_cast<Side>(1 - side);
  std::ranges::sort(separator_);
  separator_.erase(std::ranges::unique(separator_).begin(), separator_.end());
  std::erase_if(separator_, [&](Index vertex) { return side_[vertex] != kSeparator; });

  std::priority_queue<std::pair<Index, Index>> by_gain;
  const auto offer = [&](Index vertex) {
    if (side_[vertex] == kSeparator && links_[vertex][other] <= kMostPulled)
      by_gain.emplace(-links_[vertex][other], vertex);
  };
  std::ranges::for_each(separator_, offer);

  std::vector<Move> since_best;
  const double first = cost();
  double best = first;
  for (Index misses = 0; !by_gain.empty() && misses < patience;) {
    const Index vertex = by_gain.top().second;
    by_gain.pop();
    if (side_[vertex] != kSeparator) continue;
    since_best.push_back({vertex, kSeparator});
    move(vertex, side, [](Index) {});
    for (const Index neighbour : (*graph_)[vertex]) {
      if (side_[neighbour] != other) continue;
      since_best.push_back({neighbour, other});
      move(neighbour, kSeparator, offer);
      offer(neighbour);
    }
    ++misses;
    if (cost() > best) continue;
    best = cost();
    misses = 0;
    since_best.clear();
  }
  for (; !since_best.empty(); since_best.pop_back())
    move(since_best.back().vertex, since_best.back().from, [](Index) {});
  return best < first;
}

/// Each side gets the vertices that have most of their neighbours there.
void SeparatorSearch::share_out_separator() {
  std::erase_if(separator_, [&](Index vertex) { return side_[vertex] != kSeparator; });
  std::ranges::sort(separator_, {}, [&](Index vertex) {
    return std::pair((0.5 + links_[vertex][kSecond]) / (0.5 + links_[vertex][kFirst]), vertex);
  });
  double room = (share_ - weight_[kFirst]) * total_weight_;
  for (const Index vertex : separator_) {
    if (side_[vertex] != kSeparator) continue;
    side_[vertex] = room > weights_[vertex] / 2 ? kFirst : kSecond;
    room -= weights_[vertex];
  }
}

void SeparatorSearch::improve(std::span<const Index> vertices, double share, std::span<Side> sides) {
  constexpr int kMostRounds = 12;
  constexpr double kLeastGain = 0.004;
  share_ = share;
  start(vertices, sides);
  for (int round = 0; round < kMostRounds; ++round) {
    const double before = cost();
    const Side lighter = excess() < 0 ? kFirst : kSecond;
    sweep_towards(lighter);
    sweep_towards(static_cast<Side>(1 - lighter));
    if (cost() >= (1 - kLeastGain) * before) break;
  }
  share_out_separator();
  for (std::size_t i = 0; i < vertices.size(); ++i) sides[i] = std::exchange(side_[vertices[i]], kOutside);
}

}  // namespace graft
