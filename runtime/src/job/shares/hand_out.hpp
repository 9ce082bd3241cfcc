#pragma once

#include <string>

#include "comm/src/transport/transport.hpp"
#include "partition/src/plan/plan.hpp"
#include "runtime/src/model/tracing/trace.hpp"
#include "runtime/src/task/task.hpp"

namespace graft {

/// What one rank gets of a plan.
struct RankShare {
  PlanSummary plan;
  CompactShard shard;
  std::string supervision;     // of the shard's vertices, from the Task
  std::vector<float> degrees;  // rows of a DegreeTable, if the model reads them
  EdgeFeatures edge_features;
  std::optional<ShardHistory> history;  // under dated labels, in place of those two
};

/// Whether `hand_out` needs the dataset's graph, and not only the plan.
bool hands_out_from_graph(const Dataset& dataset, const Task& task, const Trace& trace);

/// Collective. Rank 0 has the plan and the dataset, and holds one shard at a time.
RankShare hand_out(Transport& transport, const Plan& plan, const Dataset& dataset, const Task& task, const Trace& trace,
                   std::span<const Purpose> purposes, std::int64_t recency);

}  // namespace graft
