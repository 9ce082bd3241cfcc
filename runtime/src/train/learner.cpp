#include "runtime/src/train/learner.hpp"

#include <ATen/ops/stack.h>

#include <algorithm>
#include <graft/runtime/model.hpp>

#include "comm/src/transport/control.hpp"

namespace graft {

Learner::Learner(const SetUp& ready, std::unique_ptr<Optimizer> optimizer)
    : ready_(&ready),
      rank_(ready.rank.get()),
      // A stored plan may defer gradients where this job cannot.
      sums_(*rank_, ready.config.plan.defers_gradients ? ready.plan.deferred_bytes : std::vector<std::int64_t>(),
            ready.plan.streamed_steps),
      replicated_(*rank_, optimizer ? std::move(optimizer)
                                    : std::make_unique<Adam>(rank_->model().parameters(), ready.config.train,
                                                             rank_->device().gpu())),
      sets_{&replicated_} {
  if (rank_->learned_rows() != nullptr) sets_.push_back(&owned_.emplace(*rank_, ready.config.train));
  for (const Purpose purpose : {kTraining, kEvaluation})
    scorers_[purpose] = rank_->scorer(*ready.task, ready.supervision, purpose);
  if (!rank_->has_work()) return;
  evaluation_ = std::make_unique<PassInBlocks>(*rank_, kEvaluation, ready.task->batching().restricts());
  batches_ = std::make_unique<BatchQueue>(*rank_, scorer(kTraining), ready.task->batching(), ready.config.train.seed);
}

void Learner::update_deferred(TimeSpent& time, const at::Tensor& up_to) {
  while (up_to.defined() ? sums_.is_pending(up_to) : sums_.has_pending()) {
    sums_.complete_next(time);
    replicated_.optimizer().step();
  }
}

PassRequest Learner::request_for(std::int64_t update, TimeSpent& time) {
  return {.dropout_seed = dropout_seed(ready_->config.train.seed, update),
          .hooks = {.before_use = [this, &time](const at::Tensor& weight) { update_deferred(time, weight); },
                    .stream = &sums_}};
}

TrainingPass Learner::train(std::int64_t update, TimeSpent& time) {
  TrainingPass pass{batches_->take(update, time)};
  PassRequest request = request_for(update, time);
  request.restricted = pass.prepared.restricted;
  pass.scores = rank_->forward(request, time);
  update_deferred(time);
  pass.scores = pass.batch().outputs_of(pass.scores, time);
  return pass;
}

at::Tensor Learner::evaluate(TimeSpent& time, std::int64_t update) {
  // What the batches leave in the pool does not suit so large a pass.
  const bool saves_memory = ready_->task->batching().restricts() && !ready_->info.schema.times.is_dated;
  const bool was_thrifty = ready_->plan.ranks[rank_->transport().rank()].is_short_of_memory;
  pool_set_thrifty(was_thrifty || saves_memory);
  at::Tensor scores = (*evaluation_)(scorer(kEvaluation), request_for(update, time), time);
  pool_set_thrifty(was_thrifty);
  update_deferred(time);
  return scores;
}

void Learner::backward(const at::Tensor& output, const at::Tensor& gradient, TimeSpent& time) {
  sums_.backward({output}, {gradient}, time);
  if (ready_->config.train.clip_grad_norm > 0) clip_gradients(time);
}

/// As PyTorch's clip_grad_norm_.
void Learner::clip_gradients(TimeSpent& time) {
  std::vector<at::Tensor> norms;
  for (const ParameterSet* set : sets_) set->add_gradient_norms(norms, time);
  if (norms.empty()) return;
  const at::Tensor factor = (ready_->config.train.clip_grad_norm / (at::stack(norms).norm() + 1e-6)).clamp_max(1);
  for (const ParameterSet* set : sets_) {
    for (const at::Tensor& tensor : set->tensors()) {
      if (tensor.grad().defined()) tensor.mutable_grad() = tensor.grad() * factor;
    }
  }
}

void Learner::step() {
  for (ParameterSet* set : sets_) set->step(update());
}

void Learner::note_best() { std::ranges::for_each(sets_, &ParameterSet::note_best); }

void Learner::swap_with_best() { std::ranges::for_each(sets_, &ParameterSet::swap_with_best); }

bool Learner::is_finite() const { return std::ranges::all_of(sets_, &ParameterSet::is_finite); }

std::vector<NamedTensor> Learner::gather_weights(bool best) const {
  std::vector<NamedTensor> weights;
  for (const ParameterSet* set : sets_) set->gather(best, weights);
  return weights;
}

TrainingState Learner::save(const Checkpoints* checkpoints) {
  TrainingState state{.epoch = updates_ / updates_in_epoch(), .updates = updates_};
  for (ParameterSet* set : sets_) set->save(state, checkpoints);
  return state;
}

void Learner::restore(TrainingState state) {
  broadcast(rank_->transport(), state);
  updates_ = state.updates > 0 ? state.updates : state.epoch * updates_in_epoch();
  for (ParameterSet* set : sets_) set->restore(state, ready_->config.output);
}

void Learner::share_with_idle_ranks() {
  if (count_of(rank_->collectives().plan().ranks()) == rank_->transport().size()) return;
  TrainingState state;
  replicated_.save(state, nullptr);
  broadcast(rank_->transport(), state);
  replicated_.restore(state, {});
}

}  // namespace graft
