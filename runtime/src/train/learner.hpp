#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/src/job/pass_in_blocks.hpp"
#include "runtime/src/task/scorer.hpp"
#include "runtime/src/train/batch_queue.hpp"
#include "runtime/src/train/set_up.hpp"
#include "runtime/src/train/updates/gradient_sums.hpp"
#include "runtime/src/train/updates/parameter_sets.hpp"

namespace graft {

/// A forward pass that awaits its loss.
struct TrainingPass {
  PreparedBatch prepared;
  at::Tensor scores;

  Batch& batch() const { return *prepared.batch; }
};

/// The lower half of the training loop, on one rank and one plan: passes, gradients, updates, and the state that a
/// checkpoint holds. The RankTrainer drives it in Graft's own loop, and a Session in a program's.
class Learner {
 public:
  /// Collective. `ready` must outlive it. Without an `optimizer`, the model gets Graft's Adam.
  explicit Learner(const SetUp& ready, std::unique_ptr<Optimizer> optimizer = nullptr);

  /// The updates that have begun, those before a `restore` among them.
  std::int64_t updates() const { return updates_; }
  std::int64_t updates_in_epoch() const { return graft::updates_in_epoch(ready_->config.train, *ready_->task); }
  /// A rank without work only counts them.
  void count_updates(std::int64_t more) { updates_ += more; }
  /// The latest that has begun.
  Update update() const { return {updates_, (updates_ + updates_in_epoch() - 1) / updates_in_epoch()}; }

  Scorer& scorer(Purpose purpose) const { return *scorers_.at(purpose); }
  ReplicatedParameters& replicated() { return replicated_; }
  /// Null without learned rows.
  OwnedParameters* owned() { return owned_ ? &*owned_ : nullptr; }

  // These are collective over the ranks that have work.

  /// A pass on the batch of `update`, with its dropout masks. Like `evaluate`, it updates each weight that has a
  /// deferred gradient before it reads it, and all of them by its end.
  TrainingPass train(std::int64_t update, TimeSpent& time);
  at::Tensor evaluate(TimeSpent& time, std::int64_t update = 0);
  /// Gives the parameters the gradients of all ranks' `output`s, clipped as train.clip_grad_norm asks.
  void backward(const at::Tensor& output, const at::Tensor& gradient, TimeSpent& time);
  void step();
  bool has_deferred_gradients() const { return sums_.has_pending(); }
  void note_best();
  void swap_with_best();

  // These are for all ranks, and all but the first are collective.

  bool is_finite() const;
  /// Rank 0 gets them, as a file of weights holds them.
  std::vector<NamedTensor> gather_weights(bool best) const;
  /// Rank 0 gets the state. It has the `checkpoints`, and writes there what is too large to be a part of that.
  TrainingState save(const Checkpoints* checkpoints);
  /// From rank 0's state, which must be that of a checkpoint in the job's output folder.
  void restore(TrainingState state);
  /// Gives the ranks without work the model and its optimizer's state.
  void share_with_idle_ranks();

 private:
  PassRequest request_for(std::int64_t update, TimeSpent& time);
  void update_deferred(TimeSpent& time, const at::Tensor& up_to = {});
  void clip_gradients(TimeSpent& time);

  const SetUp* ready_;
  PreparedRank* rank_;
  GradientSums sums_;
  ReplicatedParameters replicated_;
  std::optional<OwnedParameters> owned_;
  std::vector<ParameterSet*> sets_;
  std::map<Purpose, std::shared_ptr<Scorer>> scorers_;
  std::unique_ptr<PassInBlocks> evaluation_;  // these two are null without work
  std::unique_ptr<BatchQueue> batches_;
  std::int64_t updates_ = 0;
};

}  // namespace graft
