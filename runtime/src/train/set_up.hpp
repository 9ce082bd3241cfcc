#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/src/job/prepared_rank.hpp"
#include "runtime/src/job/reuse.hpp"

namespace graft {

/// What a job is for, and what it has in place of the files and measurements that its configuration names.
struct SetUpOptions {
  std::vector<Purpose> purposes;  // the plan suits the first
  ModelFactory model;
  GivenModel given;
  std::function<Dataset()> dataset;
  std::optional<Cluster> cluster;  // it also stands in for plan.path
  /// Sees the dataset on rank 0 before anything is planned, and may throw InputError.
  std::function<void(const Dataset&)> inspect;
  Reuse* reuse = nullptr;       // of a series of training jobs
  bool only_evaluates = false;  // the prediction is compared with the labels
  bool may_defer_gradients = true;
  bool prints_dataset = true;
  bool prints_plan = true;
};

/// What a rank is left with when the stages are done. Each user takes the members that it needs.
struct SetUp {
  Config config;  // with what Graft has chosen for the dataset
  DatasetInfo info;
  std::vector<std::string> user_ids;  // on rank 0 of a job that predicts; empty if they count from 0
  Answers answers;                    // there too
  std::unique_ptr<Task> task;
  std::vector<Figure> baseline;  // the task's, on rank 0
  PlanSummary plan;
  std::string supervision;
  std::unique_ptr<PreparedRank> rank;
};

/// Collective: runs the stages of a job in turn. They are the inputs, the model, its workloads, the plan, the shards
/// and the prepared rank. Bad input is an AgreedError.
SetUp set_up(Platform& platform, const Config& asked, const SetUpOptions& options);

}  // namespace graft
