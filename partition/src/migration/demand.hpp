#pragma once

#include <vector>

#include "core/src/graph/relation_edges.hpp"
#include "partition/src/plan/workload.hpp"

namespace graft {

/// What the planner knows of a typed graph.
struct TypedGraph {
  RelationEdges edges;  // where a step is by relation
  /// By vertex: the size of its features, relative to the mean; empty if all are alike.
  std::vector<float> feature_weights;
};

/// The edges of one purpose, and the vertices whose outputs it needs.
struct DemandedGraph {
  const Csr* graph;
  const TypedGraph* typed;
  const Csr* pairs;
  std::vector<bool> wanted;
};

/// What stays the same while the planner tries ownerships and policies for one purpose.
struct Demand : DemandedGraph {
  /// `rates` are those of all ranks together.
  Demand(DemandedGraph demanded, const Workload& traced, const RankSpec& rates);

  const Csr& graph_of(int step) const { return workload->steps[step].kind == StepKind::pairs ? *pairs : *graph; }

  /// Each vertex's part of the pass, if no rank repeats any work.
  std::vector<double> vertex_seconds(const RankSpec& rates) const;
  /// The work for one target, forward and backward.
  Work work_of(int step, Index target) const;
  double feature_weight(Index vertex) const {
    return typed->feature_weights.empty() ? 1 : typed->feature_weights[vertex];
  }

  const Workload* workload;
  /// [level][vertex]: what it adds to the epoch to hold the vertex at that level on one more rank. It includes a share
  /// of what the vertex reads, which its other readers split with it.
  std::vector<std::vector<float>> replica_seconds;
  /// Likewise, how many learned rows that rank must fetch for it; empty without any.
  std::vector<std::vector<float>> replica_lookups;
  double lookup_bytes = 0;  // of one vertex's learned rows
};

}  // namespace graft
