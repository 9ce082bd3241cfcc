#include "course.hpp"

#include <spdlog/spdlog.h>

#include <cmath>

#include <graft/core/text.hpp>

#include "report.hpp"
#include "weights.hpp"

namespace graft {
namespace {

/// Whether an evaluated epoch replaces the best so far. Without a validation figure, the latest is best.
bool improves(const EpochRecord& record, const EpochRecord& best, const std::string& metric) {
  const std::optional<double> now = record.figure(kValidation, metric);
  const std::optional<double> before = best.figure(kValidation, metric);
  if (!before || std::isnan(*before)) return true;
  return now && (lower_is_better(metric) ? *now < *before : *now > *before);
}

/// Refuses another model, and warns of settings that change the losses from here on.
void compare_settings(const Checkpoint& checkpoint, const Config& config, const Location& where) {
  if (checkpoint.state.epoch > config.train.epochs) {
    throw InputError(where, fmt::format("it is of epoch {}, and train.epochs is {}; raise that", checkpoint.state.epoch,
                                        config.train.epochs));
  }
  for (const auto& [key, now] : in_brief(config)) {
    const auto then = checkpoint.settings.find(key);
    if (then == checkpoint.settings.end() || then->second == now) continue;
    // Versions of fmt spell one fraction differently. Two large whole numbers may round to one double.
    if (!parse_integer(now) && parse_number(now) && parse_number(now) == parse_number(then->second)) continue;
    const std::string change = fmt::format("{} is {} in the checkpoint and {} in this job", key, then->second, now);
    if ((key.starts_with("model.") && key != "model.init_from") || key == "train.metrics")
      throw InputError(where, change + "; resume with the same, or choose another output");
    const bool sets_rate = key == "train.lr" || key.starts_with("train.schedule.") ||
                           (key == "train.epochs" && config.train.schedule.type == "cosine");
    if (sets_rate || key == "train.seed" || key == "train.weight_decay" || key == "train.class_weights")
      spdlog::warn("{}; the run goes on with the latter", change);
  }
}

}  // namespace

Course::Course(const Config& config) : config_(&config), checkpoints_(config.output) {
  make_output_folder(config.output);
  lock_.emplace(config.output);
  std::optional<Checkpoint> stored = config.train.resume ? checkpoints_.read() : std::nullopt;
  if (stored) {
    compare_settings(*stored, config, {checkpoints_.path(stored->state.epoch)});
    kept_ = std::move(*stored);
  } else if (!checkpoints_.epochs().empty() && !config.overwrite) {
    throw InputError({config.output},
                     "it holds an earlier run's checkpoint; add train.resume=true to go on with it, choose another "
                     "folder, or add overwrite=true");
  }
  // A run that ended before its first checkpoint starts again, unless it ended well.
  claim_run_folder(config, config.train.resume && (stored || !std::filesystem::exists(config.output / "summary.json")));
  kept_.settings = in_brief(config);
}

void Course::inspect(const Dataset& dataset) {
  const std::map<std::string, std::string> now = fingerprint(dataset);
  for (const auto& [part, hash] : kept_.dataset) {
    if (hash == now.at(part)) continue;
    throw InputError({dataset_path(config_->dataset)},
                     fmt::format("its {} are not those that the run in {} was trained on; resume on the same dataset, "
                                 "or choose another output",
                                 part, config_->output.string()));
  }
  kept_.dataset = now;
}

Order Course::begin(const PlanSummary& plan, const DatasetInfo& info, std::vector<std::string> metrics) {
  const std::int64_t done = kept_.state.epoch;
  const bool is_first = !log_;
  if (is_first) {
    if (done == 0) checkpoints_.remove_all();
    checkpoints_.set_aside_after(done);
    log_ = std::make_unique<RunLog>(*config_, kept_.history.epochs);
    summary_.setup_seconds = since_start_.seconds();
    if (done > 0) print(fmt::format("Resuming after epoch {}\n", done));
    if (done == 0 && config_->train.resume)
      spdlog::warn("{} has no checkpoint, so the run starts at epoch 1", config_->output.string());
  }
  plan_ = &plan;
  info_ = info;
  summary_.metrics = std::move(metrics);
  progress_ = std::make_unique<Progress>(config_->train.epochs, done, summary_.metrics.front());

  // A job that has not measured yet takes about a second for each rank to do so.
  const bool measured = !is_first || measures_cluster(*config_);
  replanning_seconds_ = std::exchange(since_order_, {}).seconds() + (measured ? 0 : count_of(plan.ranks));
  drift_.reset();
  if (config_->plan.adapt && plan.ranks.size() > 1 && !plan.is_of_fabric)
    drift_ = std::make_unique<Drift>(plan, measured);

  if (done == config_->train.epochs || has_converged()) return {Order::kFinish};
  summary_.epochs_before_plan = done;
  return {};
}

bool Course::has_converged() const {
  const TrainOptions& options = config_->train;
  if (options.patience == 0 || kept_.history.epochs.empty()) return false;
  const EpochRecord& last = kept_.history.epochs.back();
  return last.evaluated && last.epoch - kept_.history.best.epoch >= options.patience && last.epoch < options.epochs;
}

/// Whether another epoch, and then a checkpoint, might not fit.
bool Course::is_out_of_time() const {
  const double budget = config_->train.max_seconds;
  return budget > 0 && since_start_.seconds() + (2 * since_order_.seconds()) > budget;
}

Order Course::after(const EpochRecord& record, const EpochTimes& times, bool asked_to_stop) {
  const TrainOptions& options = config_->train;
  if (!std::isfinite(record.loss)) {
    // The weights of the epoch before gave this loss, so a checkpoint of them is of no use while there is an older one.
    if (checkpoints_.has_whole_up_to(record.epoch - 2)) checkpoints_.set_aside_after(record.epoch - 2);
    return {Order::kGiveUp};
  }
  History& history = kept_.history;
  Order order{.is_best = record.evaluated && improves(record, history.best, summary_.metrics.front())};
  if (order.is_best) history.best = record;
  history.epochs.push_back(record);
  log_->add(record);

  // A new plan is taken to win back half of what is lost.
  const double at_stake = drift_ ? drift_->observe(times) * static_cast<double>(options.epochs - record.epoch) / 2 : 0;
  const bool has_time =
      options.max_seconds == 0 || since_start_.seconds() + (2 * replanning_seconds_) < options.max_seconds;
  if (record.epoch == options.epochs || has_converged()) {
    order.next = Order::kFinish;
  } else if (asked_to_stop || is_out_of_time()) {
    order.next = Order::kPause;
  } else if (at_stake > replanning_seconds_ && has_time) {
    order.next = Order::kMeasure;
  }
  const bool is_due =
      options.checkpoint_every > 0 && (order.next == Order::kFinish || record.epoch % options.checkpoint_every == 0);
  // An older checkpoint must not stay the latest of a run that has ended.
  order.saves =
      is_due || (order.next != Order::kGoOn && (order.next != Order::kFinish || !checkpoints_.epochs().empty()));
  progress_->show(record, order.next != Order::kGoOn);
  since_order_ = {};
  return order;
}

bool Course::replans_for(Cluster& now, double gradient_bytes) {
  const Cluster then = parse_cluster(plan_->cluster, "the plan's cluster");
  if (!drift_->is_explained_by(then, now, gradient_bytes)) {
    since_order_ = {};
    return false;
  }
  for (int rank = 0; rank < now.size(); ++rank) {
    if (then.ranks[rank].memory_bytes < kUnlimited) now.ranks[rank].memory_bytes = then.ranks[rank].memory_bytes;
  }
  kept_.history.replans.push_back(kept_.state.epoch);
  print(fmt::format("The cluster's rates have changed; planning again after epoch {}\n", kept_.state.epoch));
  return true;
}

void Course::keep(TrainingState state, bool saves) {
  kept_.state = std::move(state);
  if (!kept_.state.is_finite())
    throw std::runtime_error(fmt::format(
        "the weights are not finite after epoch {}; lower train.lr, or scale the features down", kept_.state.epoch));
  if (saves) checkpoints_.write(kept_);
}

void Course::write_weights_as(const char* name, const std::vector<NamedTensor>& weights) const {
  if (!weights.empty()) write_weights(config_->output / name, {weights, info_.vocabulary});
}

void Course::pause() const {
  write_weights_as("best.safetensors", kept_.state.best_weights);
  print(fmt::format("Saved and stopped after epoch {}; go on with train.resume=true\n", kept_.state.epoch));
}

void Course::finish(std::vector<RankReport> ranks) {
  write_weights_as("model.safetensors", kept_.state.weights);
  write_weights_as("best.safetensors", kept_.state.best_weights);
  summary_.stopped_early = has_converged();
  summary_.ranks = std::move(ranks);
  static_cast<History&>(summary_) = kept_.history;
  write_report(config_->output / "report.html", *config_, info_, *plan_, &summary_);
  log_->finish(summary_, *plan_);
  print_summary(summary_, *plan_, *config_);
}

}  // namespace graft
