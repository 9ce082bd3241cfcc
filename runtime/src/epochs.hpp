#pragma once

#include <torch/optim/adam.h>

#include "checkpoint.hpp"
#include "drift.hpp"
#include "gradient_sums.hpp"
#include "job.hpp"

namespace graft {

/// One epoch as rank 0 sees it.
struct EpochResult {
  EpochRecord record;
  EpochTimes times;
  bool asked_to_stop = false;  // any rank
};

/// One rank's training on one plan.
class Epochs {
 public:
  explicit Epochs(Job& job);

  const Metrics& metrics() const { return metrics_; }
  std::int64_t done() const { return done_; }

  /// Collective: the next epoch, whose result rank 0 gets. `timeline` may be null.
  EpochResult run(Timeline* timeline, bool asked_to_stop);
  void note_best() { best_weights_ = export_weights(job_->model()); }

  /// Of a rank that has work.
  TrainingState state() const;
  void restore(const TrainingState& state);

  RankReport report() const;

 private:
  struct Part;

  void train(Part& part);
  void evaluate(Part& part) const;

  Job* job_;
  const TrainOptions* options_;
  Objective objective_;
  Metrics metrics_;
  GradientSums sums_;
  torch::optim::Adam optimizer_;
  Supervision training_;
  Supervision evaluation_;
  std::vector<NamedTensor> best_weights_;
  std::int64_t done_ = 0;
  std::int64_t run_ = 0;  // on this plan
  TimeSpent time_;
};

}  // namespace graft
