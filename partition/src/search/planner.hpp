#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "core/src/cluster/cluster.hpp"
#include "core/src/cluster/collective_plan.hpp"
#include "core/src/config/plan_options.hpp"
#include "core/src/graph/relation_edges.hpp"
#include "partition/src/mapping/locality.hpp"
#include "partition/src/plan/plan.hpp"
#include "partition/src/plan/workload.hpp"

namespace graft {

struct PlanRequest {
  const Csr* graph = nullptr;               // sorted, and without repeated edges
  std::span<const PurposeBits> needed_for;  // by vertex
  Cluster cluster;
  std::vector<Workload> workloads;  // by Purpose
  PlanOptions options;
  /// A schedule is planned for each. The ownership is chosen for the first, and the summary is of it.
  std::vector<Purpose> purposes{kTraining, kEvaluation, kPrediction};
  std::span<const int> owners;  // by vertex, if the user has chosen them
  IslandReach island_reach = IslandReach::any;
  std::map<Purpose, Csr> pairs;  // for each workload whose last step is of pairs: by vertex, those that it reads there
  const RelationEdges* relations = nullptr;  // of a typed graph, whose `graph` has the ends of all its edges
  std::span<const float> feature_weights;    // as a TypedGraph's
  /// If set, it is called once the planner has its own copy of `graph`, and will not read that again.
  std::function<void()> release_graph;
  std::function<std::vector<Index>(const Csr& undirected)> find_order = locality_order;
};

/// Searches for the plan with the least predicted epoch time. The result depends on the request alone.
/// Throws InputError if the job does not fit the ranks' memory.
Plan make_plan(const PlanRequest& request);

}  // namespace graft
