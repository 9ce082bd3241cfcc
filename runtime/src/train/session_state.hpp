#pragma once

#include <graft/runtime/session.hpp>

#include "runtime/src/job/job.hpp"
#include "runtime/src/train/gradient_sums.hpp"

namespace graft {

struct Session::State {
  /// Collective.
  State(Platform& platform, const Config& config, const JobSetup& setup = {{kTraining, kEvaluation}})
      : job(platform, config, setup), sums(job, {}) {}

  Job job;
  GradientSums sums;
  std::map<Purpose, Outputs> outputs;  // without their scores
  TimeSpent time;
  std::int64_t epoch = 0;
  at::Tensor scores;  // of the training pass that awaits its backward
};

}  // namespace graft
