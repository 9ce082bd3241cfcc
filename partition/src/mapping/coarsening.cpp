#include "partition/src/mapping/coarsening.hpp"

#include <algorithm>

#include "core/src/graph/tally.hpp"
#include "core/src/util/parallel.hpp"

namespace graft {
namespace {

/// Its sums are exact, so the two directions of a coarse edge get the same weight.
using EdgeTally = BasicTally<double>;

void tally_edges(const Csr& graph, Index vertex, std::span<const Index> label, EdgeTally& tally) {
  for (std::int64_t entry = graph.offsets[vertex]; entry < graph.offsets[vertex + 1]; ++entry)
    tally.add(label[graph.columns[entry]], graph.weights.empty() ? 1 : graph.weights[entry]);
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

Coarse coarsen(const Csr& graph, std::span<const double> weights, double heaviest) {
  Coarse coarse;
  std::vector<Index> starts;
  for (Index vertex = 0; vertex < graph.rows(); ++vertex) {
    if (starts.empty() || coarse.weights.back() + weights[vertex] > heaviest) {
      starts.push_back(vertex);
      coarse.weights.push_back(0);
    }
    coarse.weights.back() += weights[vertex];
    coarse.vertex_of.push_back(count_of(starts) - 1);
  }
  const Index runs = count_of(starts);
  starts.push_back(graph.rows());

  constexpr Index kRunsPerTask = 256;
  std::vector<Csr> pieces((runs / kRunsPerTask) + 1);
  for_each_in_parallel(std::ssize(pieces), true, [&, edges = EdgeTally(runs)](std::int64_t task) mutable {
    Csr& piece = pieces[task];
    for (std::int64_t run = task * kRunsPerTask; run < runs && piece.rows() < kRunsPerTask; ++run) {
      for (Index vertex = starts[run]; vertex < starts[run + 1]; ++vertex)
        tally_edges(graph, vertex, coarse.vertex_of, edges);
      for (const Index other : edges.keys()) {
        if (other == run) continue;
        piece.columns.push_back(other);
        piece.weights.push_back(static_cast<float>(edges[other]));
      }
      piece.end_row();
      edges.clear();
    }
  });
  coarse.graph = join_rows(std::move(pieces));
  return coarse;
}

void refine_parts(const Csr& graph, std::span<const double> weights, std::span<const double> shares,
                  std::vector<int>& parts) {
  constexpr double kMostExcess = 1.03;  // METIS's own
  constexpr int kRounds = 3;
  /// Vertices choose side by side, and then move in order. Only every so many choose at once, or neighbours would swap.
  constexpr int kTurns = 4;
  constexpr int kVerticesPerTask = 1024 * kTurns;

  std::vector<double> room(shares.size());
  std::ranges::transform(shares, room.begin(), [](double share) { return kMostExcess * share; });
  for (Index vertex = 0; vertex < graph.rows(); ++vertex) room[parts[vertex]] -= weights[vertex];

  std::vector<int> wishes(parts.size());
  for (int turn = 0; turn < kRounds * kTurns; ++turn) {
    const std::int64_t first = turn % kTurns;
    const auto choose = [&, edges = EdgeTally(count_of(shares))](std::int64_t task) mutable {
      const std::int64_t end = std::min<std::int64_t>((task + 1) * kVerticesPerTask, graph.rows());
      for (std::int64_t vertex = (task * kVerticesPerTask) + first; vertex < end; vertex += kTurns) {
        tally_edges(graph, static_cast<Index>(vertex), parts, edges);
        int& wish = wishes[vertex] = parts[vertex];
        for (const int part : edges.keys()) wish = edges[part] > edges[wish] ? part : wish;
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
