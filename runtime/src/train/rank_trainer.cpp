#include "runtime/src/train/rank_trainer.hpp"

#include <ATen/Parallel.h>

#include <algorithm>
#include <cmath>

#include "comm/src/transport/control.hpp"
#include "runtime/src/train/learning_rate.hpp"

namespace graft {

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

RankTrainer::RankTrainer(PreparedRank& rank, const Task& task, const std::string& supervision, const PlanSummary& plan,
                         const TrainOptions& options)
    : rank_(&rank),
      task_(&task),
      options_(&options),
      sums_(rank, plan.deferred_bytes, plan.streamed_steps),
      optimizer_(rank.model().parameters(), torch::optim::AdamOptions(options.lr).weight_decay(options.weight_decay)),
      training_(task.scorer(supervision, rank.outputs(kTraining), rank.device())),
      evaluation_(task.scorer(supervision, rank.outputs(kEvaluation), rank.device())) {}

EpochResult RankTrainer::run(Timeline* timeline) {
  ++done_;
  if (++run_ == 2) time_ = {};  // the first epoch also builds what later ones reuse
  time_.timeline = timeline;
  rank_->transport().set_phase("epoch " + std::to_string(done_));

  EpochResult result{{.epoch = done_, .lr = learning_rate(*options_, done_)}};
  EpochRecord& record = result.record;
  record.evaluated = done_ == options_->epochs || (options_->eval_every > 0 && done_ % options_->eval_every == 0);
  Part own;
  if (rank_->has_work()) train(own);
  if (sums_.has_pending() && !record.evaluated) start_next();
  if (rank_->has_work() && record.evaluated) evaluate(own);
  if (rank_->transport().rank() == rank_->collectives().plan().ranks().front())
    own.weights_are_finite = weights_are_finite();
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

/// Adam's second moments count too: once one has overflowed, its parameter never moves again.
bool RankTrainer::weights_are_finite() const {
  const at::NoGradGuard no_gradients;
  std::vector<at::Tensor> tensors = rank_->model().parameters();
  for (const NamedTensor& buffer : buffers()) tensors.push_back(at::tensor(buffer.values));
  for (const auto& [parameter, state] : optimizer_.state())
    tensors.push_back(dynamic_cast<const torch::optim::AdamParamState&>(*state).exp_avg_sq());
  // A sum is quick, and is finite unless a value is not or they overflow together.
  return std::ranges::all_of(tensors, [](const at::Tensor& tensor) {
    return std::isfinite(tensor.sum().item<double>()) || tensor.isfinite().all().item<bool>();
  });
}

void RankTrainer::update_deferred(TimeSpent& time, const at::Tensor& up_to) {
  while (up_to.defined() ? sums_.is_pending(up_to) : sums_.has_pending()) {
    sums_.complete_next(time);
    optimizer_.step();
  }
}

at::Tensor RankTrainer::forward(Purpose purpose, std::int64_t epoch, TimeSpent& time) {
  const PassHooks hooks{.before_use = [&](const at::Tensor& weight) { update_deferred(time, weight); },
                        .stream = &sums_};
  at::Tensor scores =
      rank_->forward({.purpose = purpose, .dropout_seed = dropout_seed(options_->seed, epoch), .hooks = hooks}, time);
  update_deferred(time);
  return scores;
}

std::vector<NamedTensor> RankTrainer::buffers() const {
  return head_start_ ? head_start_->buffers_before : export_buffers(rank_->model());
}

void RankTrainer::train(Part& part) {
  const auto set_offer = [&](std::optional<std::vector<NamedTensor>> offered) {
    const std::scoped_lock lock(mutex_);
    buffers_before_ = std::move(offered);
  };
  if (rank_->transport().rank() == 0) set_offer(buffers());
  const Stopwatch watch;
  const double waited = time_.waiting();
  const Timed timed(time_, "train", &TimeSpent::total);
  Device& device = rank_->device();

  const HeadStart begun = std::exchange(head_start_, {}).value_or(HeadStart());
  const at::Tensor scores = begun.scores.defined() ? begun.scores : forward(kTraining, done_, time_);
  const at::Tensor gradient = at::empty_like(scores);
  const Later<double> loss = training_->loss(matrix_of(scores), kTrain, matrix_of(gradient));
  const Later<ConstMatrix> fetched = device.fetch(matrix_of(scores));
  sums_.backward(scores, gradient, time_);
  set_offer({});

  {
    const Timed updating(time_, "update");
    optimizer_.param_groups().front().options().set_lr(learning_rate(*options_, done_));
    optimizer_.step();
    part.splits[kTrain] = training_->count(fetched(), kTrain);
    part.splits[kTrain].loss = loss();
    if (Gpu* gpu = device.gpu()) gpu->wait();
  }
  part.train_seconds = begun.seconds + watch.seconds();
  part.computing_seconds = part.train_seconds - begun.waiting_seconds - (time_.waiting() - waited);
}

void RankTrainer::start_next() {
  const Stopwatch watch;
  const double waited = time_.waiting();
  const Timed timed(time_, "train", &TimeSpent::total);
  std::vector<NamedTensor> before = buffers();
  at::Tensor scores = forward(kTraining, done_ + 1, time_);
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
  Device& device = rank_->device();

  const at::Tensor scores = forward(kEvaluation, 0, time);
  const Later<ConstMatrix> fetched = device.fetch(matrix_of(scores));
  for (const Split split : {kValidation, kTest}) {
    MetricCounts& counts = part.splits[split] = evaluation_->count(fetched(), split);
    if (std::ranges::count(task_->metrics(), Metric::loss) > 0 && counts.rows > 0)
      counts.loss = evaluation_->loss(matrix_of(scores), split, matrix_of(at::empty_like(scores)))();
  }
  // The wait for deferred gradients belongs to the training.
  part.eval_seconds = watch.seconds() - time.waiting_for_gradients;
  part.train_seconds += time.waiting_for_gradients;
  time_.total += time.waiting_for_gradients;
  time_.waiting_for_gradients += time.waiting_for_gradients;
}

TrainingState RankTrainer::state() const { return state_with(done_, buffers()); }

void RankTrainer::offer_state(const std::function<void(TrainingState)>& take) {
  const std::scoped_lock lock(mutex_);
  if (buffers_before_) take(state_with(done_ - 1, *buffers_before_));
}

TrainingState RankTrainer::state_with(std::int64_t epoch, const std::vector<NamedTensor>& kept_buffers) const {
  TrainingState state{epoch, export_parameters(rank_->model()), {}, best_weights_};
  std::ranges::copy(kept_buffers, std::back_inserter(state.weights));
  for (const at::Tensor& parameter : rank_->model().parameters()) {
    Moments& moments = state.moments.emplace_back();
    const auto found = optimizer_.state().find(parameter.unsafeGetTensorImpl());
    if (found == optimizer_.state().end()) continue;
    const auto& adam = dynamic_cast<const torch::optim::AdamParamState&>(*found->second);
    moments = {adam.step(), values_of(adam.exp_avg()), values_of(adam.exp_avg_sq())};
  }
  return state;
}

void RankTrainer::restore(const TrainingState& state) {
  if (state.epoch == 0) return;
  import_weights(rank_->model(), state.weights, "the checkpoint");
  done_ = state.epoch;
  best_weights_ = state.best_weights;
  for (std::size_t index = 0; const at::Tensor& parameter : rank_->model().parameters()) {
    const Moments& moments = state.moments.at(index++);
    if (moments.steps == 0) continue;
    const auto like_parameter = [&](const std::vector<float>& values) {
      return at::tensor(values, parameter.options()).view(parameter.sizes());
    };
    auto adam = std::make_unique<torch::optim::AdamParamState>();
    adam->step(moments.steps).exp_avg(like_parameter(moments.mean)).exp_avg_sq(like_parameter(moments.square));
    optimizer_.state()[parameter.unsafeGetTensorImpl()] = std::move(adam);
  }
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
