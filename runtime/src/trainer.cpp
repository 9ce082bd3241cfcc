#include "trainer.hpp"

#include <ATen/Parallel.h>
#include <spdlog/fmt/fmt.h>
#include <torch/optim/adam.h>

#include <algorithm>
#include <cmath>

#include <graft/comm/all_reduce.hpp>
#include <graft/comm/control.hpp>
#include <graft/core/hash.hpp>
#include <graft/core/kernels/loss.hpp>

#include "console.hpp"
#include "job.hpp"
#include "weights.hpp"

namespace graft {
namespace {

/// Sums each parameter's gradient over the ranks, starting as soon as autograd has it.
class GradientSums {
 public:
  explicit GradientSums(Job& job) {
    if (job.plan().reduction.parents.size() == 1) return;  // one rank does all the work
    for (const at::Tensor& parameter : job.model().parameters()) {
      if (!parameter.requires_grad()) continue;
      hooks_.emplace_back(
          parameter, parameter.register_hook([this, &job, index = hooks_.size()](const at::Tensor& gradient) {
            const at::Tensor sum = gradient.clone(at::MemoryFormat::Contiguous);
            const std::span values(sum.data_ptr<float>(), sum.numel());
            under_way_.push_back(
                {hooks_[index].first, sum, start_all_reduce(job.transport(), job.plan().reduction, values)});
          }));
    }
  }
  GradientSums(const GradientSums&) = delete;
  GradientSums& operator=(const GradientSums&) = delete;
  ~GradientSums() {
    for (const auto& [parameter, hook] : hooks_) parameter.remove_hook(hook);
  }

  /// Waits, and makes the sums the parameters' gradients.
  void finish() {
    for (const Sum& sum : under_way_) {
      sum.done->wait();
      sum.parameter.mutable_grad() = sum.values;
    }
    under_way_.clear();
  }

 private:
  struct Sum {
    at::Tensor parameter;
    at::Tensor values;
    std::shared_ptr<std::latch> done;
  };

  std::vector<std::pair<at::Tensor, unsigned>> hooks_;
  std::vector<Sum> under_way_;
};

/// One rank's part of a pass's outcome, or all ranks' together.
struct Outcome {
  double seconds = 0;
  double loss = 0;
  std::vector<double> correct = std::vector<double>(kSplits.size());  // by Split
};

void fields(auto& archive, MaybeConst<Outcome> auto& self) { archive(self.seconds, self.loss, self.correct); }

class Trainer {
 public:
  explicit Trainer(Job& job)
      : job_(&job),
        sums_(job),
        optimizer_(job.model().parameters(),
                   torch::optim::AdamOptions(job.config().train.lr).weight_decay(job.config().train.weight_decay)),
        training_(job.output_supervision(kTraining)),
        evaluation_(job.output_supervision(kEvaluation)) {}

  /// Collective; every rank gets the same record.
  EpochRecord run_epoch(std::int64_t epoch) {
    const TrainOptions& options = job_->config().train;
    if (epoch == 2) time_ = {};  // the first epoch also builds what later ones reuse
    const Outcome trained = run_on_all([&](Outcome& outcome) { step(epoch, outcome); });
    EpochRecord record{epoch, trained.loss, trained.seconds, accuracy(trained, kTrain).value_or(0)};
    if (!std::isfinite(record.loss)) {
      throw AgreedError(
          fmt::format("the loss is {} at epoch {}; lower train.lr, or scale the features down", record.loss, epoch),
          kFailureStatus);
    }
    if (epoch == options.epochs || (options.eval_every > 0 && epoch % options.eval_every == 0)) {
      const Outcome evaluated = run_on_all([&](Outcome& outcome) { evaluate(outcome); });
      record.eval_seconds = evaluated.seconds;
      record.val_accuracy = accuracy(evaluated, kValidation);
      record.test_accuracy = accuracy(evaluated, kTest);
    }
    return record;
  }

  RankReport report() const {
    const auto epochs = static_cast<double>(std::max<std::int64_t>(1, job_->config().train.epochs - 1));
    return {{time_.total / epochs, time_.aggregating / epochs, time_.waiting_for_rows / epochs,
             time_.waiting_for_gradients / epochs},
            peak_resident_bytes(),
            at::get_num_threads()};
  }

 private:
  /// The slowest rank's time, and the sums of the rest.
  Outcome run_on_all(const auto& pass) const {
    Outcome own;
    const Stopwatch watch;
    if (job_->has_work()) pass(own);
    own.seconds = watch.seconds();
    Outcome all;
    for (const Outcome& part : all_gather(job_->transport(), own)) {
      all.seconds = std::max(all.seconds, part.seconds);
      all.loss += part.loss;
      for (const Split split : kSplits) all.correct[split] += part.correct[split];
    }
    return all;
  }

  std::optional<double> accuracy(const Outcome& outcome, Split split) const {
    const std::int64_t size = job_->info().split_sizes[split];
    return size == 0 ? std::nullopt : std::optional(outcome.correct[split] / static_cast<double>(size));
  }

  void step(std::int64_t epoch, Outcome& outcome) {
    const Stopwatch watch;
    optimizer_.zero_grad();
    const at::Tensor scores =
        job_->forward(kTraining, mix(mix(0, job_->config().train.seed), epoch), time_).contiguous();
    const at::Tensor gradient = at::empty_like(scores, at::kFloat);
    const double weight = 1 / static_cast<double>(job_->info().split_sizes[kTrain]);
    outcome.loss = cross_entropy(matrix_of(scores), training_.labels, training_.splits, weight, matrix_of(gradient));
    outcome.correct = count_correct(matrix_of(scores), training_.labels, training_.splits);
    scores.backward(gradient);
    const Stopwatch waiting;
    sums_.finish();
    time_.waiting_for_gradients += waiting.seconds();
    optimizer_.step();
    time_.total += watch.seconds();
  }

  void evaluate(Outcome& outcome) const {
    TimeSpent ignored;
    const at::Tensor scores = job_->forward(kEvaluation, 0, ignored).contiguous();
    outcome.correct = count_correct(matrix_of(scores), evaluation_.labels, evaluation_.splits);
  }

  Job* job_;
  GradientSums sums_;
  torch::optim::Adam optimizer_;
  Supervision training_;
  Supervision evaluation_;
  TimeSpent time_;
};

/// Collective: the trained weights on rank 0, which may itself have been left out of the work.
std::vector<NamedTensor> collect_weights(const Job& job) {
  int holder = 0;
  while (!job.plan().reduction.includes(holder)) ++holder;
  Transport& transport = job.transport();
  if (holder != 0 && transport.rank() == 0) return receive_value<std::vector<NamedTensor>>(transport, holder);
  std::vector<NamedTensor> weights = export_weights(job.model());
  if (holder != 0 && transport.rank() == holder) send_bytes(transport, 0, serialize(weights));
  return weights;
}

}  // namespace

void train(Transport& transport, const Config& config) {
  const Stopwatch since_start;
  agree_with_first(transport, [&] { claim_run_folder(config); });
  Job job(transport, config, {kTraining, kEvaluation});
  Trainer trainer(job);
  std::optional<RunLog> log;
  agree_with_first(transport, [&] {
    claim_run_folder(config);  // again: another run may have started meanwhile
    log.emplace(config);
  });
  const double setup_seconds = since_start.seconds();

  Progress progress(config.train.epochs);
  for (std::int64_t epoch = 1; epoch <= config.train.epochs; ++epoch) {
    const EpochRecord record = trainer.run_epoch(epoch);
    if (!log) continue;
    log->add(record);
    progress.show(record);
  }

  const std::vector<NamedTensor> weights = collect_weights(job);
  std::vector<RankReport> reports = all_gather(transport, trainer.report());
  if (!log) return;
  write_safetensors(config.output / "model.safetensors", weights);
  print_summary(log->finish(setup_seconds, std::move(reports), job.plan()), job.plan(), config);
}

}  // namespace graft
