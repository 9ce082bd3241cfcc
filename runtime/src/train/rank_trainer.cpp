#include "runtime/src/train/rank_trainer.hpp"

#include <ATen/Parallel.h>

#include <algorithm>

#include "comm/src/transport/control.hpp"
#include "runtime/src/exchange/tensor_sum.hpp"
#include "runtime/src/ops/shared_rows.hpp"
#include "runtime/src/train/predictor.hpp"
#include "runtime/src/train/updates/learning_rate.hpp"

namespace graft {
namespace {

constexpr std::array kHeldOutSplits{kValidation, kTest};

LossContext loss_context_of(const SetUp& ready) {
  PreparedRank& rank = *ready.rank;
  const std::vector<int> ranks = rank.collectives().plan().ranks();
  return {.outputs = ready.info.schema.outputs,
          .ranks = count_of(ranks),
          .place = static_cast<int>(std::ranges::find(ranks, rank.transport().rank()) - ranks.begin()),
          .sum = [&rank](const at::Tensor& part) { return start_sum(rank.device(), rank.collectives(), part)(); }};
}

std::map<Split, SplitLoss> make_held_out_losses(const SetUp& ready, const Customization& custom, Scorer& scorer) {
  if (!custom.loss || !ready.rank->has_work() || std::ranges::count(ready.task->metrics(), Metric(Metric::loss)) == 0)
    return {};
  TimeSpent time;
  const Outputs rows = scorer.with_labels({}, time);
  std::map<Split, SplitLoss> losses;
  for (const auto& [split, mask] : {std::pair(kValidation, rows.val_mask), std::pair(kTest, rows.test_mask)}) {
    if (ready.info.split_sizes[split] > 0) losses[split] = custom.loss(rows, mask, loss_context_of(ready));
  }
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

RankTrainer::RankTrainer(const SetUp& ready, const Customization& custom)
    : ready_(&ready),
      rank_(ready.rank.get()),
      task_(ready.task.get()),
      custom_(&custom),
      learner_(ready, custom.optimizer ? custom.optimizer(rank_->model()) : nullptr),
      own_losses_(make_held_out_losses(ready, custom, learner_.scorer(kEvaluation))) {}

EpochResult RankTrainer::run(Timeline* timeline) {
  const std::int64_t epoch = done() + 1;
  const std::int64_t updates = (epoch * learner_.updates_in_epoch()) - learner_.updates();
  if (++run_ == 2) time_ = {};  // the first epoch also builds what later ones reuse
  time_.timeline = timeline;
  rank_->transport().set_phase("epoch " + std::to_string(epoch));

  EpochResult result{{.epoch = epoch, .lr = learner_.replicated().optimizer().rate(epoch)}};
  EpochRecord& record = result.record;
  record.evaluated = ready_->config.train.evaluates_after(epoch);
  Part own;
  rank_->has_work() ? train(updates, own) : learner_.count_updates(updates);
  if (learner_.has_deferred_gradients() && !record.evaluated) start_next();
  if (rank_->has_work() && record.evaluated) evaluate(own);
  own.weights_are_finite = learner_.is_finite();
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

TrainingLoss RankTrainer::training_loss(const TrainingPass& pass) {
  if (!custom_->loss) return pass.batch().loss(pass.scores, time_);
  const MetricCounts counted = pass.batch().count(pass.scores);
  if (pass.prepared.restricted || !own_losses_.contains(kTrain)) {
    const Outputs rows = pass.batch().with_labels({}, time_);
    own_losses_[kTrain] = custom_->loss(rows, rows.train_mask, loss_context_of(*ready_));
  }
  const at::Tensor loss = own_losses_.at(kTrain)(learner_.scorer(kTraining).in_units_of_labels(pass.scores));
  return {loss, at::ones_like(loss), [counted, value = loss.detach()] {
            MetricCounts counts = counted;
            counts.loss = value.item<double>();
            return counts;
          }};
}

void RankTrainer::offer(std::optional<std::int64_t> updates) {
  const std::scoped_lock lock(mutex_);
  updates_on_offer_ = updates;
  updates ? learner_.replicated().hold_buffers() : learner_.replicated().release_buffers();
  has_offer_.notify_all();
}

void RankTrainer::train(std::int64_t updates, Part& part) {
  const Stopwatch watch;
  const double waited = time_.waiting();
  const Timed timed(time_, "train", &TimeSpent::total);

  HeadStart begun = std::exchange(head_start_, {}).value_or(HeadStart());
  for (std::int64_t left = updates; left > 0; --left) {
    // While gradients are deferred, the last update is whole only after this one's forward pass.
    const std::int64_t before = learner_.updates();
    learner_.has_deferred_gradients() ? learner_.replicated().hold_buffers() : offer(before);
    learner_.count_updates(1);
    const TrainingPass pass =
        begun.pass.scores.defined() ? std::exchange(begun.pass, {}) : learner_.train(before + 1, time_);
    offer(before);
    const TrainingLoss loss = training_loss(pass);
    learner_.backward(loss.start, loss.gradient, time_);

    offer({});
    const Timed updating(time_, "update");
    learner_.step();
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
  learner_.replicated().hold_buffers();
  TrainingPass pass = learner_.train(learner_.updates() + 1, time_);
  if (Gpu* gpu = rank_->device().gpu()) gpu->wait();
  head_start_ = {.pass = std::move(pass), .seconds = watch.seconds(), .waiting_seconds = time_.waiting() - waited};
}

void RankTrainer::evaluate(Part& part) {
  const Stopwatch watch;
  TimeSpent time{.timeline = time_.timeline};
  const Timed timed(time, "evaluate");

  Scorer& scorer = learner_.scorer(kEvaluation);
  const at::Tensor scores = learner_.evaluate(time);
  if (done() == ready_->config.train.epochs) final_scores_ = scores;
  const std::vector<MetricCounts> counts = scorer.count(scores, kHeldOutSplits, Counting::for_metrics, time);
  for (const Split split : kHeldOutSplits) {
    const at::NoGradGuard no_gradients;
    part.splits[split] = counts[split];
    if (own_losses_.contains(split))
      part.splits[split].loss = own_losses_.at(split)(scorer.in_units_of_labels(scores)).item<double>();
  }

  // The wait for deferred gradients belongs to the training.
  part.eval_seconds = watch.seconds() - time.waiting_for_gradients;
  part.train_seconds += time.waiting_for_gradients;
  time_.total += time.waiting_for_gradients;
  time_.waiting_for_gradients += time.waiting_for_gradients;
}

Assessment RankTrainer::assess_best(bool is_of_last_epoch) {
  rank_->transport().set_phase("the assessment of the best weights");
  std::vector<MetricCounts> own(kSplits.size());
  if (rank_->has_work()) {
    TimeSpent time;
    at::Tensor scores = is_of_last_epoch ? std::exchange(final_scores_, {}) : at::Tensor();
    final_scores_.reset();
    learner_.swap_with_best();
    if (!scores.defined()) scores = learner_.evaluate(time);
    own = learner_.scorer(kEvaluation).count(scores, kHeldOutSplits, Counting::in_full, time);
    learner_.swap_with_best();
  }
  return assess_together(*ready_, own);
}

void RankTrainer::offer_state(const std::function<void(TrainingState)>& take) {
  constexpr std::chrono::milliseconds kPatience(50);
  std::unique_lock lock(mutex_);
  if (!has_offer_.wait_for(lock, kPatience, [&] { return updates_on_offer_.has_value(); })) return;
  TrainingState state = learner_.replicated().snapshot();
  state.updates = updates_on_offer_.value_or(0);
  state.epoch = state.updates / learner_.updates_in_epoch();
  take(std::move(state));
}

std::optional<OwnedRows> RankTrainer::offer_rows(std::int64_t updates) {
  if (!rank_->has_work()) return OwnedRows();
  const std::scoped_lock lock(mutex_);
  if (updates_on_offer_ != updates) return {};
  return learner_.owned()->snapshot();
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
