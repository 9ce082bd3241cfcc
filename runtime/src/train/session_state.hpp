#pragma once

#include <graft/runtime/session.hpp>

#include "runtime/src/output/checkpoint.hpp"
#include "runtime/src/train/learner.hpp"
#include "runtime/src/train/set_up.hpp"

namespace graft {

struct Session::State {
  /// Collective. It leaves no rank out.
  State(Platform& platform, const Config& settings, const JobRequest& request, JobSources& sources);

  Transport& transport() const { return ready.rank->transport(); }
  Adam& adam() { return dynamic_cast<Adam&>(learner.replicated().optimizer()); }
  /// On rank 0. The output folder is locked from the first call on.
  const Checkpoints& checkpoints();
  /// Applies the gradients that the program cannot see, if it has not called `step`.
  void finish_update();

  // Only rank 0 has anything in these four.
  Checkpoint checkpoint;  // without its state
  WeightNotes notes;
  std::optional<OutputFolder> folder;
  std::optional<Checkpoints> checkpoints_in_folder;

  SetUp ready;
  const Config& config = ready.config;
  Learner learner;
  TimeSpent time;
  TrainingPass pass;  // the latest
  at::Tensor scores;  // of the training pass that awaits its backward
  at::Tensor loss;    // this rank's part in the latest backward
  bool awaits_step = false;
  bool has_checkpoints = false;  // those in the output folder are its own
};

}  // namespace graft
