#include "partition/src/mapping/locality.hpp"

#include <algorithm>
#include <numeric>

#include "core/src/graph/tally.hpp"

namespace graft {
namespace {

constexpr int kMaxRounds = 5;
/// A round that moves, or a level that merges, less than this share of the vertices is the last.
constexpr double kLeastProgress = 0.05;

struct Level {
  const Csr* graph = nullptr;
  std::vector<float> weights;   // of the edges; empty if all are 1
  std::vector<double> volumes;  // of the vertices: the original degrees that they stand for

  void tally_neighbours(Index vertex, std::span<const Index> community, Tally& tally) const {
    for (std::int64_t e = graph->offsets[vertex]; e < graph->offsets[vertex + 1]; ++e) {
      tally.add(community[graph->columns[e]], weights.empty() ? 1 : weights[e]);
    }
  }
};

/// Moves each vertex to the neighbouring community that raises modularity most.
std::vector<Index> find_communities(const Level& level) {
  const Index vertices = level.graph->rows();
  std::vector<Index> community(vertices);
  std::iota(community.begin(), community.end(), 0);
  std::vector<double> volumes = level.volumes;
  const double total = std::max(1.0, std::reduce(volumes.begin(), volumes.end()));
  Tally links(vertices);
  Index moved = vertices;
  for (int round = 0; round < kMaxRounds && moved > kLeastProgress * vertices; ++round) {
    moved = 0;
    for (Index vertex = 0; vertex < vertices; ++vertex) {
      level.tally_neighbours(vertex, community, links);
      Index best = community[vertex];
      volumes[best] -= level.volumes[vertex];
      const auto gain = [&, pull = level.volumes[vertex] / total](Index c) { return links[c] - (pull * volumes[c]); };
      double best_gain = gain(best);
      for (const Index candidate : links.keys()) {
        if (links[candidate] <= best_gain || gain(candidate) <= best_gain) continue;
        best = candidate;
        best_gain = gain(candidate);
      }
      volumes[best] += level.volumes[vertex];
      moved += best != std::exchange(community[vertex], best) ? 1 : 0;
      links.clear();
    }
  }
  return community;
}

/// Numbers the communities from 0 as they first appear, which keeps what locality the given order has.
Index renumber(std::vector<Index>& community) {
  std::vector<Index> number(community.size(), -1);
  Index count = 0;
  for (Index& c : community) {
    if (number[c] < 0) number[c] = count++;
    c = number[c];
  }
  return count;
}

std::vector<Index> order_level(const Level& level) {
  const Index vertices = level.graph->rows();
  std::vector<Index> community = find_communities(level);
  const Index count = renumber(community);
  const Csr members = build_csr(count, [&](const auto& emit) {
    for (Index vertex = 0; vertex < vertices; ++vertex) emit(community[vertex], vertex);
  });
  if (count >= (1 - kLeastProgress) * vertices) return members.columns;

  Csr contracted;
  Level coarse{&contracted, {}, std::vector<double>(count)};
  Tally links(count);
  for (Index c = 0; c < count; ++c) {
    for (const Index vertex : members[c]) {
      level.tally_neighbours(vertex, community, links);
      coarse.volumes[c] += level.volumes[vertex];
    }
    for (const Index other : links.keys()) {
      if (other == c) continue;
      contracted.columns.push_back(other);
      coarse.weights.push_back(links[other]);
    }
    contracted.end_row();
    links.clear();
  }

  std::vector<Index> order;
  order.reserve(vertices);
  for (const Index c : order_level(coarse)) std::ranges::copy(members[c], std::back_inserter(order));
  return order;
}

}  // namespace

std::vector<Index> locality_order(const Csr& graph) {
  Level level{&graph};
  for (Index vertex = 0; vertex < graph.rows(); ++vertex) level.volumes.push_back(graph.degree(vertex));
  return order_level(level);
}

}  // namespace graft
