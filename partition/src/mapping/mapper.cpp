#include "partition/src/mapping/mapper.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "core/src/graph/tally.hpp"
#include "core/src/util/parallel.hpp"
#include "partition/src/mapping/metis.hpp"

namespace graft {
namespace {

/// Once a graph is coarsened at all, each of its cuts gives METIS this much less, for METIS has one thread and takes
/// some 50 bytes for an edge.
constexpr std::int64_t kCoarserBy = 16;

/// What a vertex's edges would cost if a given rank owned it. An edge costs its share of the row of its end that has
/// more of them.
class Neighbourhood {
 public:
  Neighbourhood(const Csr& graph, std::span<const float> edge_shares, const Owners& owners, int ranks,
                const Routes& routes)
      : graph_(&graph), edge_shares_(edge_shares), owners_(&owners), routes_(&routes), edges_to_(ranks) {}

  void look_at(Index vertex) {
    edges_to_.clear();
    const int own = (*owners_)[vertex];
    float inner = 0;  // most are, and a sum in a register is far quicker than the tally
    for (const Index neighbour : (*graph_)[vertex]) {
      const float share = std::min(edge_shares_[vertex], edge_shares_[neighbour]);
      if (const int owner = (*owners_)[neighbour]; owner != own || edges_to_[own] == 0) {
        edges_to_.add(owner, share);
      } else {
        inner += share;
      }
    }
    if (inner > 0) edges_to_.add(own, inner);
  }
  std::span<const Index> ranks() const { return edges_to_.keys(); }
  double cost_on(int rank) const {
    double cost = 0;
    for (const int other : ranks()) {
      cost += edges_to_[other] * (routes_->seconds_per_byte(rank, other) + routes_->seconds_per_byte(other, rank));
    }
    return cost;
  }

 private:
  const Csr* graph_;
  std::span<const float> edge_shares_;
  const Owners* owners_;
  const Routes* routes_;
  Tally edges_to_;
};

double share_of(const Group& group, std::span<const double> shares) {
  double sum = 0;
  for (const int rank : group.ranks) sum += shares[rank];
  return sum;
}

}  // namespace

Mapper::Mapper(const Csr& graph, std::span<const double> weights, std::int64_t coarsen_edges)
    : graph_(&graph),
      coarse_edges_(graph.entries() > coarsen_edges ? 1 + (coarsen_edges / kCoarserBy) : coarsen_edges),
      weights_(weights.begin(), weights.end()) {
  // A vertex that training does not need still costs memory and evaluation.
  constexpr double kIdleWeight = 0.05;
  const double mean = std::reduce(weights.begin(), weights.end()) / static_cast<double>(weights.size());
  for (double& weight : weights_) {
    weight = ((mean > 0 ? weight / mean : 1) + kIdleWeight) / (1 + kIdleWeight) / static_cast<double>(weights.size());
  }
  edge_shares_.reserve(graph.rows());
  for (Index vertex = 0; vertex < graph.rows(); ++vertex)
    edge_shares_.push_back(1.0F / static_cast<float>(std::max(1, graph.degree(vertex))));
}

Owners Mapper::map(const Group& tree, std::span<const double> shares, CutGoal goal) const {
  std::vector<Index> vertices(graph_->rows());
  std::iota(vertices.begin(), vertices.end(), 0);
  Owners owners(vertices.size());
  map(tree, vertices, shares, goal, owners);
  return owners;
}

void Mapper::map(const Group& group, const std::vector<Index>& vertices, std::span<const double> shares, CutGoal goal,
                 Owners& owners) const {
  if (group.children.empty() || vertices.empty()) {
    for (const Index vertex : vertices) owners[vertex] = static_cast<std::int16_t>(group.ranks.front());
    return;
  }

  std::vector<double> child_shares;
  child_shares.reserve(group.children.size());
  for (const Group& child : group.children) child_shares.push_back(share_of(child, shares));

  std::vector<double> weights;
  weights.reserve(vertices.size());
  for (const Index vertex : vertices) weights.push_back(weights_[vertex]);
  const std::vector<int> parts = count_of(vertices) == graph_->rows()
                                     ? cut_graph(*graph_, weights, child_shares, coarse_edges_, goal)
                                     : cut_graph(induce(*graph_, vertices), weights, child_shares, coarse_edges_, goal);
  std::vector<std::vector<Index>> members(group.children.size());
  for (std::size_t i = 0; i < vertices.size(); ++i) members[parts[i]].push_back(vertices[i]);
  for (std::size_t child = 0; child < members.size(); ++child)
    map(group.children[child], members[child], shares, goal, owners);
}

std::vector<double> Mapper::shares_of(const Owners& owners, int ranks) const {
  std::vector<double> shares(ranks);
  for (std::size_t vertex = 0; vertex < owners.size(); ++vertex) shares[owners[vertex]] += weights_[vertex];
  return shares;
}

void Mapper::rebalance(Owners& owners, std::span<const double> shares, const Routes& routes) const {
  constexpr double kTolerance = 0.003;
  constexpr std::size_t kMostTried = 8;
  constexpr std::int64_t kMovesPerTask = 1024;
  struct Move {
    float loss = 0;  // for each unit of weight
    Index vertex = 0;
    int to = 0;
  };

  const int ranks = count_of(shares);
  // Moving only part of the excess in each round lets a part grow along its new boundary.
  for (const double portion : {0.5, 1.0, 1.0, 1.0}) {
    std::vector<double> excess = shares_of(owners, ranks);
    const auto is_short = [&](int rank) { return excess[rank] < -kTolerance * shares[rank]; };
    std::vector<int> short_ranks;
    for (int rank = 0; rank < ranks; ++rank) {
      excess[rank] = portion * (excess[rank] - shares[rank]);
      if (is_short(rank)) short_ranks.push_back(rank);
    }
    if (short_ranks.empty()) break;
    std::vector<Move> moves;
    for (Index vertex = 0; vertex < graph_->rows(); ++vertex) {
      if (excess[owners[vertex]] > 0) moves.push_back({.vertex = vertex});
    }
    const auto aim = [&, neighbourhood = Neighbourhood(*graph_, edge_shares_, owners, ranks, routes),
                      tried = short_ranks](std::int64_t task) mutable {
      for (Move& move : moves | std::views::drop(task * kMovesPerTask) | std::views::take(kMovesPerTask)) {
        neighbourhood.look_at(move.vertex);
        // Among many ranks, a vertex tries only its neighbours' ranks, and one that the vertices around it try too.
        if (short_ranks.size() > kMostTried) {
          tried = {short_ranks[short_ranks.size() * move.vertex / owners.size()]};
          std::ranges::copy_if(neighbourhood.ranks() | std::views::take(4 * kMostTried), std::back_inserter(tried),
                               is_short);
        }
        double least = kUnlimited;
        move.to = tried.front();
        for (const int rank : tried) {
          const double cost = neighbourhood.cost_on(rank);
          if (cost < least) move.to = rank;
          least = std::min(least, cost);
        }
        move.loss = static_cast<float>((least - neighbourhood.cost_on(owners[move.vertex])) / weights_[move.vertex]);
      }
    };
    for_each_in_parallel((std::ssize(moves) / kMovesPerTask) + 1, std::ssize(moves) > 4 * kMovesPerTask, aim);
    std::ranges::stable_sort(moves, {}, &Move::loss);
    for (const Move& move : moves) {
      const double weight = weights_[move.vertex];
      if (excess[owners[move.vertex]] < weight / 2 || -excess[move.to] < weight / 2) continue;
      excess[owners[move.vertex]] -= weight;
      excess[move.to] += weight;
      owners[move.vertex] = static_cast<std::int16_t>(move.to);
    }
  }

  // A rank without a share keeps nothing, whatever the tolerance.
  const auto largest = static_cast<std::int16_t>(std::ranges::max_element(shares) - shares.begin());
  std::ranges::replace_if(owners, [&](int rank) { return shares[rank] == 0; }, largest);
}

void Mapper::shrink_covers(Owners& owners, const Group& tree, int ranks, double leeway) const {
  std::vector<Index> vertices(graph_->rows());
  std::iota(vertices.begin(), vertices.end(), 0);
  SeparatorSearch search(*graph_, weights_, leeway);
  shrink_covers(tree, vertices, shares_of(owners, ranks), search, owners);
}

/// The `vertices` are the group's from now on. Those that another group has owned join most of their neighbours.
void Mapper::shrink_covers(const Group& group, const std::vector<Index>& vertices, std::span<const double> shares,
                           SeparatorSearch& search, Owners& owners) const {
  using Side = SeparatorSearch::Side;
  if (group.children.size() != 2 || vertices.empty()) {
    for (const Index vertex : vertices) {
      if (!std::ranges::binary_search(group.ranks, owners[vertex]))
        owners[vertex] = static_cast<std::int16_t>(group.ranks.front());
    }
    return;
  }

  std::vector side_of_rank(shares.size(), Side::kOutside);
  for (const Side side : {Side::kFirst, Side::kSecond}) {
    for (const int rank : group.children[side].ranks) side_of_rank[rank] = side;
  }
  const auto side_of = [&](Index vertex) {
    if (const Side own = side_of_rank[owners[vertex]]; own != Side::kOutside) return own;
    std::array<Index, Side::kOutside + 1> votes{};
    for (const Index neighbour : (*graph_)[vertex]) ++votes[side_of_rank[owners[neighbour]]];
    if (votes[Side::kFirst] == votes[Side::kSecond]) return static_cast<Side>(vertex % 2);
    return votes[Side::kFirst] > votes[Side::kSecond] ? Side::kFirst : Side::kSecond;
  };
  std::vector<Side> sides(vertices.size());
  std::ranges::transform(vertices, sides.begin(), side_of);

  const double share = share_of(group.children.front(), shares) / share_of(group, shares);
  if (share > 0 && share < 1) {
    search.improve(vertices, share, sides);
  } else {
    std::ranges::fill(sides, share > 0 ? Side::kFirst : Side::kSecond);
  }
  std::array<std::vector<Index>, 2> members;
  for (std::size_t i = 0; i < vertices.size(); ++i) members[sides[i]].push_back(vertices[i]);
  for (const Side side : {Side::kFirst, Side::kSecond})
    shrink_covers(group.children[side], members[side], shares, search, owners);
}

}  // namespace graft
