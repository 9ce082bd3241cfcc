#pragma once

#include <condition_variable>
#include <mutex>

#include "runtime/src/model/weights.hpp"
#include "runtime/src/output/checkpoint.hpp"
#include "runtime/src/train/customization.hpp"
#include "runtime/src/train/epoch_result.hpp"
#include "runtime/src/train/learner.hpp"
#include "runtime/src/train/set_up.hpp"

namespace graft {

/// The upper half of Graft's own training loop, on one rank and one plan: epochs, their metrics and their times.
class RankTrainer {
 public:
  /// Collective. Both must outlive it.
  RankTrainer(const SetUp& ready, const Customization& custom);

  Learner& learner() { return learner_; }
  /// The whole epochs so far.
  std::int64_t done() const { return learner_.updates() / learner_.updates_in_epoch(); }

  /// Collective: the next epoch, whose result rank 0 gets. `timeline` may be null.
  EpochResult run(Timeline* timeline);
  /// Collective, after the last epoch: rank 0 gets the assessment of the best weights.
  Assessment assess_best(bool is_of_last_epoch);

  /// For another thread. During an update's passes, the state after the update before still stands, and `take` gets
  /// it. If there is no such moment soon, nothing happens.
  void offer_state(const std::function<void(TrainingState)>& take);
  /// Likewise for this rank's learned rows, if they are those after so many `updates`.
  std::optional<OwnedRows> offer_rows(std::int64_t updates);

  /// Without the bytes on its device, which the Platform knows.
  RankReport report() const;

 private:
  struct Part;

  /// The next epoch's forward pass, which has run while this epoch's deferred gradients travelled. It is wasted if the
  /// run stops here, and is no part of the state.
  struct HeadStart {
    TrainingPass pass;
    double seconds = 0;
    double waiting_seconds = 0;
  };

  TrainingLoss training_loss(const TrainingPass& pass);
  void offer(std::optional<std::int64_t> updates);
  void train(std::int64_t updates, Part& part);
  void start_next();
  void evaluate(Part& part);

  const SetUp* ready_;
  PreparedRank* rank_;
  const Task* task_;
  const Customization* custom_;
  Learner learner_;
  std::map<Split, SplitLoss> own_losses_;  // of the splits whose loss is needed, if the program has its own

  std::int64_t run_ = 0;  // on this plan
  TimeSpent time_;
  std::optional<HeadStart> head_start_;
  at::Tensor final_scores_;  // of the evaluation after the last of train.epochs

  std::mutex mutex_;
  std::condition_variable has_offer_;
  std::optional<std::int64_t> updates_on_offer_;  // set while the state after so many updates stands
};

}  // namespace graft
