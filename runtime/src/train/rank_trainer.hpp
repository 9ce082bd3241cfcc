#pragma once

#include <mutex>

#include "runtime/src/model/weights.hpp"
#include "runtime/src/output/checkpoint.hpp"
#include "runtime/src/train/customization.hpp"
#include "runtime/src/train/epoch_result.hpp"
#include "runtime/src/train/gradient_sums.hpp"
#include "runtime/src/train/set_up.hpp"

namespace graft {

/// One rank's training on one plan.
class RankTrainer {
 public:
  /// Collective. `ready` and the `options` must outlive it.
  RankTrainer(const SetUp& ready, const TrainOptions& options, const Customization& custom);

  std::int64_t done() const { return done_; }

  /// Collective: the next epoch, whose result rank 0 gets. `timeline` may be null.
  EpochResult run(Timeline* timeline);
  void note_best();

  /// Collective, after the last epoch: of the best weights, on rank 0.
  Assessment assess_best();

  /// Of a rank that has work.
  TrainingState state() const;
  /// For another thread. Between an epoch's start and its update, the state after the epoch before still stands, and
  /// `take` gets it; at other times nothing happens.
  void offer_state(const std::function<void(TrainingState)>& take);
  /// Likewise for this rank's learned rows, if they are those after `epoch`.
  std::optional<OwnedRows> offer_rows(std::int64_t epoch);
  void restore(const TrainingState& state);

  /// Without the bytes on its device, which the Platform knows.
  RankReport report() const;

 private:
  struct Part;

  /// The next epoch's forward pass, which has run while this epoch's deferred gradients travelled. It is wasted if the
  /// run stops here, and is no part of the state.
  struct HeadStart {
    at::Tensor scores;
    std::vector<NamedTensor> buffers_before;
    double seconds = 0;
    double waiting_seconds = 0;
  };

  TrainingState state_with(std::int64_t epoch, const std::vector<NamedTensor>& kept_buffers) const;
  std::vector<NamedTensor> buffers() const;
  bool weights_are_finite() const;
  /// It updates each weight with a deferred gradient before it reads it, and all of them by its end.
  at::Tensor forward(Purpose purpose, std::int64_t update, TimeSpent& time);
  void update_deferred(TimeSpent& time, const at::Tensor& up_to = {});
  TrainingLoss training_loss(const at::Tensor& scores, std::int64_t update);
  void apply_gradients(std::int64_t update);
  void train(Part& part);
  void start_next();
  void evaluate(Part& part);

  const SetUp* ready_;
  PreparedRank* rank_;
  const Task* task_;
  const TrainOptions* options_;
  GradientSums sums_;
  std::unique_ptr<Optimizer> optimizer_;
  std::shared_ptr<Scorer> training_;
  std::shared_ptr<Scorer> evaluation_;
  std::map<Split, SplitLoss> own_losses_;  // of the splits whose loss is needed, if the program has its own
  std::vector<NamedTensor> best_weights_;
  std::int64_t done_ = 0;
  std::int64_t run_ = 0;  // on this plan
  TimeSpent time_;
  std::optional<HeadStart> head_start_;

  std::mutex mutex_;
  std::optional<std::vector<NamedTensor>> buffers_before_;  // which forward changes; set while the state is on offer
};

}  // namespace graft
