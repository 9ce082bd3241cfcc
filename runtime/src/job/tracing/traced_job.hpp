#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/src/job/job_sources.hpp"
#include "runtime/src/job/platform.hpp"
#include "runtime/src/job/tracing/traced_model.hpp"

namespace graft {

/// A job as far as it does not depend on the cluster: its settings, inputs, model and task.
struct TracedJob {
  Config config;  // with what Graft has chosen for the dataset
  DatasetInfo info;
  std::shared_ptr<Inputs> inputs;  // only rank 0's have anything in them
  TracedModel model;
  std::unique_ptr<Task> task;
  std::vector<Purpose> purposes;  // the plan suits the first

  /// What is to be planned. It refers to this job.
  PlanningJob planning(std::function<void()> release_graph) const;
  /// What its weights need of later data: the dataset's schema, less what the model does not read.
  DataSchema schema_of_weights() const;
};

/// The model that a job runs, if it is not the registered one that its configuration names.
struct JobModel {
  GivenModel given;
  std::function<std::shared_ptr<Model>(const ModelSpec&)> factory;
};

/// Collective. `inspect`, if given, sees the dataset on rank 0 before the model is made, and may throw InputError. Bad
/// input is an AgreedError.
TracedJob trace_job(const Platform& platform, const Config& asked, JobKind kind, const JobModel& model,
                    JobSources& sources, const std::function<void(const Dataset&)>& inspect = {});

}  // namespace graft
