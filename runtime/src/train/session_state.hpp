#pragma once

#include <graft/runtime/session.hpp>

#include "runtime/src/train/gradient_sums.hpp"
#include "runtime/src/train/set_up.hpp"

namespace graft {

struct Session::State {
  /// Collective. It sets the purposes, and leaves no rank out.
  State(Platform& platform, Config settings, SetUpOptions options = {});

  Transport& transport() const { return ready.rank->transport(); }

  Config config;
  std::map<std::string, std::string> dataset;  // its fingerprint, on rank 0
  WeightNotes notes;                           // with the ids of the learned rows, there too
  SetUp ready;
  GradientSums sums;
  std::map<Purpose, std::shared_ptr<Scorer>> scorers;
  TimeSpent time;
  std::int64_t epoch = 0;
  bool has_checkpoints = false;  // those in the output folder are this session's
  at::Tensor scores;             // of the training pass that awaits its backward
};

}  // namespace graft
