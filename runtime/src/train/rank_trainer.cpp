#include "runtime/src/train/rank_trainer.hpp"

#include <ATen/Parallel.h>

#include <algorithm>

#include "comm/src/transport/control.hpp"
#include "runtime/src/exchange/tensor_sum.hpp"
#include "runtime/src/ops/shared_rows.hpp"
#include "runtime/src/train/learning_rate.hpp"
#include "runtime/src/train/predictor.hpp"

namespace graft {
namespace {

constexpr std::array kHeldOutSplits{kValidation, kTest};

std::map<Split, SplitLoss> make_own_losses(const SetUp& ready, const Customization& custom, Scorer& in_training,
                                           Scorer& in_evaluation) {
  PreparedRank& rank = *ready.rank;
  if (!custom.loss || !rank.has_work()) return {};
  const LossContext context{
      .vertices = ready.info.vertices,
      .outputs = ready.info.schema.outputs,
      .ranks = count_of(rank.collectives().plan().ranks()),
      .sum = [&rank](const at::Tensor& part) { return start_sum(rank.device(), rank.collectives(), part)(); }};

  TimeSpent time;
  const Outputs training = in_training.with_labels({}, 0, time);
  std::map<Split, SplitLoss> losses{{kTrain, custom.loss(training, training.train_mask, context)}};
  if (std::ranges::count(ready.task->metrics(), Metric(Metric::loss)) == 0) return losses;
  const Outputs others = in_evaluation.with_labels({}, 0, time);
  for (const auto& [split, mask] : {std::pair(kValidation, others.val_mask), std::pair(kTest, others.test_mask)})
    losses[split] = ready.info.split_sizes[split] > 0 ? custom.loss(others, mask, context) : SplitLoss();
  return losses;
}

}  // namespace

/// One rank's part of an epoch's outcome.
struct RankTrainer::Part {
  StopRequest stop_request;
  bool weights_are_finite = true;
  double train_seconds = 0;
  double computing_seconds = 0;
  double eval_seconds = 0;
  std::vector<MetricCounts> splits = std::vector<MetricCounts>(kSplits.size());

  friend void fields(auto& archive, MaybeConst<Part> auto& self) {
    archive(self.stop_request, self.weights_are_finite, self.train_seconds, self.computing_seconds, self.eval_seconds,
            self.splits);
  }
};

RankTrainer::RankTrainer(const SetUp& ready, const TrainOptions& options, const Customization& custom)
    : ready_(&ready),
      rank_(ready.rank.get()),
      task_(ready.task.get()),
      options_(&options),
      sums_(*rank_, ready.plan.deferred_bytes, ready.plan.streamed_steps),
      optimizer_(custom.optimizer ? custom.optimizer(rank_->model())
                                  : make_adam(rank_->model(), options, rank_->device())),
      training_(rank_->scorer(*task_, ready.supervision, kTraining)),
      evaluation_(rank_->scorer(*task_, ready.supervision, kEvaluation)),
      own_losses_(make_own_losses(ready, custom, *training_, *evaluation_)) {}

EpochResult RankTrainer::run(Timeline* timeline) {
  ++done_;
  if (++run_ == 2) time_ = {};  // the first epoch also builds what later ones reuse
  time_.timeline = timeline;
  rank_->transport().set_phase("epoch " + std::to_string(done_));

  EpochResult result{{.epoch = done_, .lr = optimizer_->rate(done_)}};
  EpochRecord& record = result.record;
  record.evaluated = options_->evaluates_after(done_);
  Part own;
  if (rank_->has_work()) train(own);
  if (sums_.has_pending() && !record.evaluated) start_next();
  if (rank_->has_work() && record.evaluated) evaluate(own);
  if (rank_->transport().rank() == rank_->collectives().plan().ranks().front())
    own.weights_are_finite = weights_are_finite();
  if (const LearnedRows* rows = rank_->learned_rows()) own.weights_are_finite &= has_finite_values(rows->values());
  own.stop_request = stop_request();

  std::vector<MetricCounts> splits(kSplits.size());
  for (const Part& part : gather_on_first(rank_->transport(), own)) {
    result.stop_requests.push_back(part.stop_request);
    result.weights_are_finite = result.weights_are_finite && part.weights_are_finite;
    result.times.seconds = record.train_seconds = std::max(record.train_seconds, part.train_seconds);
    result.times.computing.push_back(part.computing_seconds);
    record.eval_seconds = std::max(record.eval_seconds, part.eval_seconds);
    for (const Split split : kSplits) splits[split] += part.splits[split];
  }

  record.loss = splits[kTrain].loss;
  for (const Split split : kSplits) {
    if (rank_->transport().rank() == 0) task_->report(splits[split], split, record.figures);
  }
  return result;
}

bool RankTrainer::weights_are_finite() const {
  std::vector<at::Tensor> tensors = rank_->model().parameters();
  for (const NamedTensor& buffer : buffers()) tensors.push_back(at::tensor(buffer.values));
  return std::ranges::all_of(tensors, has_finite_values) && optimizer_->is_finite();
}

void RankTrainer::update_deferred(TimeSpent& time, const at::Tensor& up_to) {
  while (up_to.defined() ? sums_.is_pending(up_to) : sums_.has_pending()) {
    sums_.complete_next(time);
    optimizer_->step();
  }
}

at::Tensor RankTrainer::forward(Purpose purpose, std::int64_t update, TimeSpent& time) {
  const PassHooks hooks{.before_use = [&](const at::Tensor& weight) { update_deferred(time, weight); },
                        .stream = &sums_};
  at::Tensor scores =
      rank_->forward({.purpose = purpose, .dropout_seed = dropout_seed(options_->seed, update), .hooks = hooks}, time);
  update_deferred(time);
  return scores;
}

std::vector<NamedTensor> RankTrainer::buffers() const {
  return head_start_ ? head_start_->buffers_before : export_buffers(rank_->model());
}

TrainingLoss RankTrainer::training_loss(const at::Tensor& scores, std::int64_t update) {
  if (own_losses_.empty()) return training_->loss(scores, update, time_);
  const MetricCounts counted = training_->count(scores, std::array{kTrain}, Counting::for_metrics, time_)[kTrain];
  const at::Tensor loss = own_losses_.at(kTrain)(training_->in_units_of_labels(scores));
  return {loss, at::ones_like(loss), [counted, value = loss.detach()] {
            MetricCounts counts = counted;
            counts.loss = value.item<double>();
            return counts;
          }};
}

void RankTrainer::apply_gradients(std::int64_t update) {
  LearnedRows* const rows = rank_->learned_rows();
  if (options_->clip_grad_norm > 0) {
    const at::Tensor gradient = rows != nullptr ? rows->values().grad() : at::Tensor();
    const at::Tensor norm =
        gradient.defined() ? sum_over_ranks(rank_->exchange(time_), gradient.norm().square()).sqrt() : at::Tensor();
    const at::Tensor factor = clip_gradients(rank_->model(), options_->clip_grad_norm, norm);
    if (gradient.defined()) gradient.mul_(factor);
  }
  optimizer_->set_epoch(done_);
  optimizer_->step();
  if (rows != nullptr) rows->update(*options_, learning_rate(*options_, done_), update);
}

void RankTrainer::train(Part& part) {
  const auto set_offer = [&](std::optional<std::vector<NamedTensor>> offered) {
    const std::scoped_lock lock(mutex_);
    buffers_before_ = std::move(offered);
  };
  if (rank_->transport().rank() == 0 || rank_->learned_rows() != nullptr) set_offer(buffers());
  const Stopwatch watch;
  const double waited = time_.waiting();
  const Timed timed(time_, "train", &TimeSpent::total);

  HeadStart begun = std::exchange(head_start_, {}).value_or(HeadStart());
  const std::int64_t updates = task_->updates_in_epoch();
  for (std::int64_t update = ((done_ - 1) * updates) + 1; update <= done_ * updates; ++update) {
    const at::Tensor scores =
        begun.scores.defined() ? std::exchange(begun.scores, {}) : forward(kTraining, update, time_);
    const TrainingLoss loss = training_loss(scores, update);
    sums_.backward(loss.start, loss.gradient, time_);
    set_offer({});

    const Timed updating(time_, "update");
    apply_gradients(update);
    part.splits[kTrain] += loss.counts();
    if (Gpu* gpu = rank_->device().gpu()) gpu->wait();
  }
  part.splits[kTrain].loss /= static_cast<double>(updates);
  part.train_seconds = begun.seconds + watch.seconds();
  part.computing_seconds = part.train_seconds - begun.waiting_seconds - (time_.waiting() - waited);
}

void RankTrainer::start_next() {
  const Stopwatch watch;
  const double waited = time_.waiting();
  const Timed timed(time_, "train", &TimeSpent::total);
  std::vector<NamedTensor> before = buffers();
  at::Tensor scores = forward(kTraining, (done_ * task_->updates_in_epoch()) + 1, time_);
  if (Gpu* gpu = rank_->device().gpu()) gpu->wait();
  head_start_ = {.scores = std::move(scores),
                 .buffers_before = std::move(before),
                 .seconds = watch.seconds(),
                 .waiting_seconds = time_.waiting() - waited};
}

void RankTrainer::evaluate(Part& part) {
  const Stopwatch watch;
  TimeSpent time{.timeline = time_.timeline};
  const Timed timed(time, "evaluate");

  const at::Tensor scores = forward(kEvaluation, 0, time);
  const std::vector<MetricCounts> counts = evaluation_->count(scores, kHeldOutSplits, Counting::for_metrics, time);
  for (const Split split : kHeldOutSplits) {
    const at::NoGradGuard no_gradients;
    part.splits[split] = counts[split];
    if (own_losses_.contains(split) && own_losses_.at(split))
      part.splits[split].loss = own_losses_.at(split)(evaluation_->in_units_of_labels(scores)).item<double>();
  }

  // The wait for deferred gradients belongs to the training.
  part.eval_seconds = watch.seconds() - time.waiting_for_gradients;
  part.train_seconds += time.waiting_for_gradients;
  time_.total += time.waiting_for_gradients;
  time_.waiting_for_gradients += time.waiting_for_gradients;
}

void RankTrainer::note_best() {
  best_weights_ = export_weights(rank_->model());
  if (LearnedRows* rows = rank_->learned_rows()) rows->note_best();
}

Assessment RankTrainer::assess_best() {
  rank_->transport().set_phase("the assessment of the best weights");
  std::vector<MetricCounts> own(kSplits.size());
  if (rank_->has_work()) {
    const std::vector<NamedTensor> last = export_weights(rank_->model());
    if (!best_weights_.empty()) import_weights(rank_->model(), best_weights_, "the best weights");
    TimeSpent time;
    LearnedRows* const rows = rank_->learned_rows();
    if (rows != nullptr) rows->swap_with_best();
    own = evaluation_->count(forward(kEvaluation, 0, time), kHeldOutSplits, Counting::in_full, time);
    if (rows != nullptr) rows->swap_with_best();
    import_weights(rank_->model(), last, "the last weights");
  }
  return assess_together(*ready_, own);
}

TrainingState RankTrainer::state() const { return state_with(done_, buffers()); }

void RankTrainer::offer_state(const std::function<void(TrainingState)>& take) {
  const std::scoped_lock lock(mutex_);
  if (buffers_before_) take(state_with(done_ - 1, *buffers_before_));
}

std::optional<OwnedRows> RankTrainer::offer_rows(std::int64_t epoch) {
  if (!rank_->has_work()) return OwnedRows();
  const std::scoped_lock lock(mutex_);
  return buffers_before_ && done_ - 1 == epoch ? std::optional(rank_->learned_rows()->snapshot()) : std::nullopt;
}

TrainingState RankTrainer::state_with(std::int64_t epoch, const std::vector<NamedTensor>& kept_buffers) const {
  TrainingState state{epoch, export_parameters(rank_->model()), {}, best_weights_};
  std::ranges::copy(kept_buffers, std::back_inserter(state.weights));
  optimizer_->save(state);
  return state;
}

void RankTrainer::restore(const TrainingState& state) {
  if (state.epoch == 0) return;
  import_weights(rank_->model(), state.weights, "the checkpoint");
  done_ = state.epoch;
  best_weights_ = state.best_weights;
  optimizer_->restore(state);
}

RankReport RankTrainer::report() const {
  const auto epochs = static_cast<double>(std::max<std::int64_t>(1, run_ - 1));
  return {.time = {.total = time_.total / epochs,
                   .aggregating = time_.aggregating / epochs,
                   .waiting_for_rows = time_.waiting_for_rows / epochs,
                   .waiting_for_gradients = time_.waiting_for_gradients / epochs},
          .peak_bytes = peak_resident_bytes(),
          .threads = at::get_num_threads(),
          .device = rank_->device().name()};
}

}  // namespace graft
