#pragma once

#include <vector>

#include "core/src/graph/csr.hpp"
#include "partition/src/plan/workload.hpp"

namespace graft {

/// What stays the same while the planner tries ownerships and policies for one purpose.
struct Demand {
  /// `rates` are those of all ranks together.
  Demand(const Csr& whole_graph, const Workload& traced, std::vector<bool> outputs, const RankSpec& rates,
         const Csr* task_pairs = nullptr);

  const Csr& graph_of(int step) const { return workload->steps[step].is_of_pairs ? *pairs : *graph; }

  const Csr* graph;
  const Csr* pairs;
  const Workload* workload;
  std::vector<bool> wanted;  // the vertices whose outputs the purpose needs
  /// [level][vertex]: what it adds to the epoch to hold the vertex at that level on one more rank. It includes a share
  /// of what the vertex reads, which its other readers split with it.
  std::vector<std::vector<float>> replica_seconds;
  /// Likewise, how many learned rows that rank must fetch for it; empty without any.
  std::vector<std::vector<float>> replica_fetches;

  std::vector<double> vertex_seconds;  // each vertex's part of the pass, if no rank repeats any work
};

}  // namespace graft
