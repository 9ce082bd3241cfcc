#pragma once

#include <vector>

#include "core/src/config/config.hpp"
#include "partition/src/plan/plan_files.hpp"
#include "partition/src/search/plan_cache.hpp"
#include "runtime/src/model/tracing/trace.hpp"
#include "runtime/src/task/task.hpp"

namespace graft {

/// By Purpose: the cost of the traced passes, with the task's own.
std::vector<Workload> workloads_of(const Trace& trace, const Task& task, const Config& config);

/// What is to be planned, on whichever cluster.
struct PlanningJob {
  const Config* config = nullptr;
  const Dataset* dataset = nullptr;
  const Task* task = nullptr;
  std::vector<Workload> workloads;
  std::vector<Purpose> purposes;        // the plan suits the first
  std::function<void()> release_graph;  // as a PlanRequest's
  std::span<const int> owners;          // by vertex, if an earlier plan has chosen them
};

/// The plan for a cluster, on the owners of plan.parts if that is set.
Plan plan_for(const PlanningJob& job, const Cluster& cluster, CachedPlan acceptable);

/// What a stored plan must have been made for.
PlanIdentity identify(const PlanningJob& job, int ranks);
/// The plan of plan.path. Throws InputError if it was made for another job.
Plan stored_plan_for(const PlanningJob& job, int ranks);

}  // namespace graft
