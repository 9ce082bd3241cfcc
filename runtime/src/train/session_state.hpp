#pragma once

#include <graft/runtime/session.hpp>

#include "runtime/src/output/checkpoint.hpp"
#include "runtime/src/train/gradient_sums.hpp"
#include "runtime/src/train/set_up.hpp"

namespace graft {

struct Session::State {
  /// Collective. It sets the purposes, and leaves no rank out.
  State(Platform& platform, Config settings, SetUpOptions options = {});

  Transport& transport() const { return ready.rank->transport(); }
  /// On rank 0. The output folder is locked from the first call on.
  Checkpoints checkpoints();

  std::map<std::string, std::string> dataset;  // its fingerprint, on rank 0
  WeightNotes notes;                           // on rank 0
  SetUp ready;
  const Config& config = ready.config;
  std::optional<OutputFolder> folder;
  GradientSums sums;
  std::map<Purpose, std::shared_ptr<Scorer>> scorers;
  TimeSpent time;
  std::int64_t epoch = 0;
  bool has_checkpoints = false;  // those in the output folder are its own
  at::Tensor scores;             // of the training pass that awaits its backward
};

}  // namespace graft
