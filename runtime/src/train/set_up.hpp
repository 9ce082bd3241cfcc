#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/src/job/prepared_rank.hpp"
#include "runtime/src/job/shares/hand_out.hpp"
#include "runtime/src/job/tracing/traced_job.hpp"
#include "runtime/src/output/console.hpp"

namespace graft {

/// What a job is for, and who follows its stages. Each function may be empty, and is called on rank 0.
struct JobRequest {
  JobKind kind = JobKind::train;
  GivenModel given;
  ModelFactory factory;
  /// Sees the dataset before the model is made, and may throw InputError.
  std::function<void(const Dataset&)> inspect;
  std::function<void(const TracedJob&)> show_job = print_job;
  std::function<void(const Plan&)> show_plan = print_plan;
};

/// What a rank is left with when the stages are done. Each user takes the members that it needs.
struct SetUp {
  Config config;  // with what Graft has chosen for the dataset
  DatasetInfo info;
  DataSchema schema_of_weights;
  std::unique_ptr<Task> task;
  PlanSummary plan;
  std::string supervision;
  std::unique_ptr<PreparedRank> rank;

  // Only rank 0 has the rest.
  Baseline baseline;                  // the task's, unless the job predicts
  std::vector<std::string> user_ids;  // if it does; empty if they count from 0
  PredictionContext prediction_context;
};

/// Collective. It lets go of the job's inputs before it loads the features.
std::unique_ptr<PreparedRank> prepare_rank(Platform& platform, TracedJob& job, RankShare& share);

/// Collective: traces the job, plans it, hands the shards out and prepares the rank. Bad input is an AgreedError.
SetUp set_up(Platform& platform, const Config& asked, const JobRequest& request, JobSources& sources);

}  // namespace graft
