#pragma once

#include <graft/runtime/session.hpp>

#include "runtime/src/train/gradient_sums.hpp"
#include "runtime/src/train/set_up.hpp"

namespace graft {

struct Session::State {
  /// Collective.
  State(Platform& platform, Config settings, const SetUpOptions& options = {.purposes = {kTraining, kEvaluation}})
      : config(std::move(settings)),
        ready(set_up(platform, config, options)),
        sums(*ready.rank, {}, ready.plan.streamed_steps) {}

  Transport& transport() const { return ready.rank->transport(); }

  Config config;
  SetUp ready;
  GradientSums sums;
  std::map<Purpose, Outputs> outputs;  // without their scores
  TimeSpent time;
  std::int64_t epoch = 0;
  at::Tensor scores;  // of the training pass that awaits its backward
};

}  // namespace graft
