#include "partition/src/mapping/coarsening.hpp"

#include <algorithm>

#include "core/src/graph/tally.hpp"
#include "core/src/util/parallel.hpp"

namespace graft {
namespace {

/// Its sums are exact, so the two directions of a coarse edge get the same weight.
using EdgeTally = BasicTally<double>;

/// Tallies the edges by their other end's label, and returns the weight of those to the label `own` apart.
double tally_edges(const Csr& graph, Index vertex, std::span<const Index> label, Index own, EdgeTally& tally) {
  const std::span<const Index> neighbours = graph[vertex];
  std::int64_t inner = 0;
  double inner_weight = 0;
  for (std::size_t at = 0; at < neighbours.size(); ++at) {
    const Index other = label[neighbours[at]];
    if (other != own) {
      tally.add(other, graph.weights.empty() ? 1 : graph.weights[graph.offsets[vertex] + at]);
    } else if (graph.weights.empty()) {
      ++inner;
    } else {
      inner_weight += graph.weights[graph.offsets[vertex] + at];
    }
  }
  return inner_weight + static_cast<double>(inner);
}

Csr join_rows(std::vector<Csr> pieces) {
  std::int64_t entries = 0;
  for (const Csr& piece : pieces) entries += piece.entries();
  Csr whole;
  whole.columns.reserve(entries);
  whole.weights.reserve(entries);
  for (Csr& stored : pieces) {
    const Csr piece = std::move(stored);
    for (Index row = 1; row <= piece.rows(); ++row) whole.offsets.push_back(whole.entries() + piece.offsets[row]);
    whole.columns.insert(whole.columns.end(), piece.columns.begin(), piece.columns.end());
    whole.weights.insert(whole.weights.end(), piece.weights.begin(), piece.weights.end());
  }
  return whole;
}

}  // namespace

Csr contract(const Csr& graph, std::span<const Index> group_of, const Csr& members) {
  constexpr std::int64_t kTasks = 256;
  std::vector<Csr> pieces(kTasks);
  const auto contract_piece = [&, edges = EdgeTally(members.rows())](std::int64_t task) mutable {
    Csr& piece = pieces[task];
    for (auto group = static_cast<Index>(members.rows() * task / kTasks); group < members.rows() * (task + 1) / kTasks;
         ++group) {
      for (const Index vertex : members[group]) tally_edges(graph, vertex, group_of, group, edges);
      for (const Index other : edges.keys()) {
        piece.columns.push_back(other);
        piece.weights.push_back(static_cast<float>(edges[other]));
      }
      piece.end_row();
      edges.clear();
    }
  };
  for_each_in_parallel(kTasks, graph.entries() > kLeastEdgesForThreads, contract_piece);
  return join_rows(std::move(pieces));
}

Coarse coarsen(const Csr& graph, std::span<const double> weights, double heaviest) {
  Coarse coarse;
  Csr runs;
  for (Index vertex = 0; vertex < graph.rows(); ++vertex) {
    if (vertex == 0 || coarse.weights.back() + weights[vertex] > heaviest) {
      if (vertex > 0) runs.end_row();
      coarse.weights.push_back(0);
    }
    coarse.weights.back() += weights[vertex];
    coarse.vertex_of.push_back(runs.rows());
    runs.columns.push_back(vertex);
  }
  runs.end_row();
  coarse.graph = contract(graph, coarse.vertex_of, runs);
  return coarse;
}

void refine_parts(const Csr& graph, std::span<const double> weights, std::span<const double> shares,
                  std::vector<int>& parts) {
  constexpr double kMostExcess = 1.03;  // METIS's own
  constexpr int kRounds = 3;
  constexpr double kSafeLead = 3;  // a vertex with so many times more edges to its own part is not asked again
  /// Vertices choose side by side, and then move in order. Only every so many choose at once, or neighbours would swap.
  constexpr int kTurns = 4;
  constexpr int kVerticesPerTask = 1024 * kTurns;

  std::vector<double> room(shares.size());
  std::ranges::transform(shares, room.begin(), [](double share) { return kMostExcess * share; });
  for (Index vertex = 0; vertex < graph.rows(); ++vertex) room[parts[vertex]] -= weights[vertex];

  std::vector<int> wishes(parts.size());
  std::vector<std::uint8_t> is_settled(parts.size());
  for (int turn = 0; turn < kRounds * kTurns; ++turn) {
    const std::int64_t first = turn % kTurns;
    const auto choose = [&, edges = EdgeTally(count_of(shares))](std::int64_t task) mutable {
      const std::int64_t end = std::min<std::int64_t>((task + 1) * kVerticesPerTask, graph.rows());
      for (std::int64_t vertex = (task * kVerticesPerTask) + first; vertex < end; vertex += kTurns) {
        if (is_settled[vertex] != 0) continue;
        int& wish = wishes[vertex] = parts[vertex];
        const double inner = tally_edges(graph, static_cast<Index>(vertex), parts, wish, edges);
        double most = inner;
        for (const int part : edges.keys()) {
          if (edges[part] <= most) continue;
          most = edges[part];
          wish = part;
        }
        is_settled[vertex] =
            std::ranges::all_of(edges.keys(), [&](int part) { return kSafeLead * edges[part] < inner; }) ? 1 : 0;
        edges.clear();
      }
    };
    for_each_in_parallel((graph.rows() / kVerticesPerTask) + 1, true, choose);
    for (std::int64_t vertex = first; vertex < graph.rows(); vertex += kTurns) {
      if (room[wishes[vertex]] < weights[vertex]) continue;
      room[wishes[vertex]] -= weights[vertex];
      room[std::exchange(parts[vertex], wishes[vertex])] += weights[vertex];
    }
  }
}

}  // namespace graft
