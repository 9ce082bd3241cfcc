#include "trainer.hpp"

#include <ATen/Parallel.h>
#include <spdlog/fmt/fmt.h>
#include <torch/optim/adam.h>

#include <algorithm>
#include <cmath>

#include <graft/comm/control.hpp>

#include "console.hpp"
#include "gradient_sums.hpp"
#include "job.hpp"
#include "report.hpp"

namespace graft {
namespace {

/// One rank's part of a pass's outcome, or all ranks' together.
struct Outcome {
  double seconds = 0;
  std::vector<Evidence> splits = std::vector<Evidence>(kSplits.size());
};

void fields(auto& archive, MaybeConst<Outcome> auto& self) { archive(self.seconds, self.splits); }

class Trainer {
 public:
  explicit Trainer(Job& job)
      : job_(&job),
        options_(&job.config().train),
        objective_(*options_, job.info()),
        metrics_(options_->metrics, job.info()),
        sums_(job),
        optimizer_(job.model().parameters(),
                   torch::optim::AdamOptions(options_->lr).weight_decay(options_->weight_decay)),
        training_(job.output_supervision(kTraining)),
        evaluation_(job.output_supervision(kEvaluation)) {}

  const Metrics& metrics() const { return metrics_; }

  /// Collective; every rank gets the same record. `timeline` may be null.
  EpochRecord run_epoch(std::int64_t epoch, Timeline* timeline) {
    if (epoch == 2) time_ = {};  // the first epoch also builds what later ones reuse
    time_.timeline = timeline;
    epochs_ = epoch;
    EpochRecord record{.epoch = epoch, .lr = learning_rate(*options_, epoch)};
    const Outcome trained = combine(job_->has_work() ? step(epoch, record.lr) : Outcome(), record);
    record.loss = trained.splits[kTrain].loss;
    record.train_seconds = trained.seconds;
    broadcast(job_->transport(), record);
    if (!std::isfinite(record.loss)) {
      throw AgreedError(
          fmt::format("the loss is {} at epoch {}; lower train.lr, or scale the features down", record.loss, epoch),
          kFailureStatus);
    }
    if (epoch == options_->epochs || (options_->eval_every > 0 && epoch % options_->eval_every == 0)) {
      record.evaluated = true;
      record.eval_seconds = combine(job_->has_work() ? evaluate(timeline) : Outcome(), record).seconds;
      broadcast(job_->transport(), record);
    }
    return record;
  }

  RankReport report() const {
    const auto epochs = static_cast<double>(std::max<std::int64_t>(1, epochs_ - 1));
    return {{time_.total / epochs, time_.aggregating / epochs, time_.waiting_for_rows / epochs,
             time_.waiting_for_gradients / epochs},
            peak_resident_bytes(),
            at::get_num_threads(),
            job_->device().name(),
            job_->platform().device_bytes()};
  }

 private:
  /// On rank 0: the slowest rank's time and the sum of the evidence, whose metrics it adds to `record`.
  Outcome combine(const Outcome& own, EpochRecord& record) const {
    Outcome all;
    for (const Outcome& part : gather_on_first(job_->transport(), own)) {
      all.seconds = std::max(all.seconds, part.seconds);
      for (const Split split : kSplits) all.splits[split] += part.splits[split];
    }
    for (const Split split : kSplits) {
      if (job_->transport().rank() == 0) metrics_.report(all.splits[split], split, record.figures);
    }
    return all;
  }

  Outcome step(std::int64_t epoch, double rate) {
    const Stopwatch watch;
    const Timed timed(time_, "train", &TimeSpent::total);
    const at::Tensor scores = job_->forward(kTraining, epoch, time_);
    const at::Tensor gradient = at::empty_like(scores);
    const Later<double> loss =
        objective_.loss(job_->device(), matrix_of(scores), training_, kTrain, matrix_of(gradient));
    const Later<ConstMatrix> fetched = job_->device().fetch(matrix_of(scores));
    sums_.backward(scores, gradient, time_);
    const Timed updating(time_, "update");
    optimizer_.param_groups().front().options().set_lr(rate);
    optimizer_.step();
    Outcome outcome;
    outcome.splits[kTrain] = metrics_.observe(fetched(), training_, kTrain);
    outcome.splits[kTrain].loss = loss();
    if (Gpu* gpu = job_->device().gpu()) gpu->wait();
    outcome.seconds = watch.seconds();
    return outcome;
  }

  Outcome evaluate(Timeline* timeline) const {
    const Stopwatch watch;
    TimeSpent time{.timeline = timeline};
    const Timed timed(time, "evaluate");
    const at::Tensor scores = job_->forward(kEvaluation, 0, time);
    Outcome outcome;
    const Later<ConstMatrix> fetched = job_->device().fetch(matrix_of(scores));
    for (const Split split : {kValidation, kTest}) {
      Evidence& evidence = outcome.splits[split] = metrics_.observe(fetched(), evaluation_, split);
      if (metrics_.has("loss") && evidence.rows > 0)
        evidence.loss =
            objective_.loss(job_->device(), matrix_of(scores), evaluation_, split, matrix_of(at::empty_like(scores)))();
    }
    outcome.seconds = watch.seconds();
    return outcome;
  }

  Job* job_;
  const TrainOptions* options_;
  Objective objective_;
  Metrics metrics_;
  GradientSums sums_;
  torch::optim::Adam optimizer_;
  Supervision training_;
  Supervision evaluation_;
  TimeSpent time_;
  std::int64_t epochs_ = 0;
};

/// Whether an evaluated epoch replaces the best so far. Without a validation figure, the latest is best.
bool improves(const EpochRecord& record, const EpochRecord& best, const std::string& metric) {
  const std::optional<double> now = record.figure(kValidation, metric);
  const std::optional<double> before = best.figure(kValidation, metric);
  if (!before || std::isnan(*before)) return true;
  return now && (lower_is_better(metric) ? *now < *before : *now > *before);
}

}  // namespace

void train(Transport& transport, const Config& config) {
  const Stopwatch since_start;
  agree_with_first(transport, [&] { claim_run_folder(config); });
  Platform platform(transport, config);
  Job job(platform, config, {kTraining, kEvaluation});
  Trainer trainer(job);
  std::optional<RunLog> log;
  agree_with_first(transport, [&] {
    claim_run_folder(config);  // again: another run may have started meanwhile
    log.emplace(config);
  });
  RunSummary summary{.setup_seconds = since_start.seconds(), .metrics = trainer.metrics().names()};

  Timeline timeline;
  Progress progress(config.train.epochs, summary.metrics.front());
  std::vector<NamedTensor> best_weights;
  for (std::int64_t epoch = 1; epoch <= config.train.epochs && !summary.stopped_early; ++epoch) {
    const EpochRecord record = trainer.run_epoch(epoch, epoch <= config.train.trace_epochs ? &timeline : nullptr);
    if (record.evaluated && improves(record, summary.best, summary.metrics.front())) {
      summary.best = record;
      best_weights = export_weights(job.model());
    }
    summary.stopped_early = record.evaluated && config.train.patience > 0 &&
                            epoch - summary.best.epoch >= config.train.patience && epoch < config.train.epochs;
    if (!log) continue;
    log->add(record);
    summary.epochs.push_back(record);
    progress.show(record, summary.stopped_early);
  }

  job.save_weights(config.output / "model.safetensors", export_weights(job.model()));
  job.save_weights(config.output / "best.safetensors", std::move(best_weights));
  summary.ranks = gather_on_first(transport, trainer.report());
  const auto timelines = gather_on_first(transport, timeline.intervals);
  if (!log) return;
  if (config.train.trace_epochs > 0) write_timelines(config.output / "trace.json", timelines);
  write_report(config.output / "report.html", config, job.info(), job.plan(), &summary);
  log->finish(summary, job.plan());
  print_summary(summary, job.plan(), config);
}

}  // namespace graft
