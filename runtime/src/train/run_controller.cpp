#include "runtime/src/train/run_controller.hpp"

#include <spdlog/fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "core/src/config/config_file.hpp"
#include "core/src/io/array_file.hpp"
#include "core/src/util/text.hpp"
#include "runtime/src/job/saved_rows.hpp"
#include "runtime/src/model/registry.hpp"
#include "runtime/src/output/report.hpp"

namespace graft {
namespace {

/// Whether an evaluated epoch replaces the best so far. Without a validation figure, the latest is best.
bool improves(const EpochRecord& record, const EpochRecord& best, Metric metric) {
  const std::optional<double> now = record.figure(kValidation, metric);
  const std::optional<double> before = best.figure(kValidation, metric);
  if (!before || std::isnan(*before)) return true;
  return now && (lower_is_better(metric) ? *now < *before : *now > *before);
}

void require_epochs_in_range(const Checkpoint& checkpoint, const Config& config, const Location& where) {
  if (checkpoint.history.epochs.empty() && checkpoint.state.epoch > 0)
    throw InputError(where,
                     "the checkpoint is of a session of an earlier release, which recorded no epoch; resume and save "
                     "it in a session first, or choose another output");
  if (checkpoint.state.epoch > config.train.epochs) {
    throw InputError(where, fmt::format("the checkpoint is from epoch {}, and train.epochs is {}; raise that key",
                                        checkpoint.state.epoch, config.train.epochs));
  }
}

double seconds_for(double flops, const PlanSummary& plan) {
  if (flops == 0) return 0;
  const Cluster cluster = parse_cluster(plan.cluster, "the plan's cluster");
  double rate = 0;
  for (const int rank : plan.collectives.ranks()) rate += cluster.ranks.at(rank).dense_flops;
  return flops / rate;
}

/// The request to stop for, of all ranks'. A rank that was told to end while its job was not is reported, since its
/// host may be going down.
StopRequest choose_stop(std::vector<StopRequest> requests, std::span<const Host> hosts, std::int64_t epoch) {
  requests.front() = stop_request();  // it may have come while rank 0 waited for the others
  const auto chosen = std::ranges::max_element(requests, {}, [](const StopRequest& request) {
    return std::tuple(request.from_launcher, request.is_termination(), request.signal != 0);
  });
  const auto rank = chosen - requests.begin();
  if (chosen->is_termination() && !chosen->from_launcher &&
      !std::ranges::all_of(requests, &StopRequest::is_termination))
    spdlog::error("rank {} on {} got {} during epoch {}, so the job stops", rank, hosts[rank].name, chosen->name(),
                  epoch);
  return *chosen;
}

}  // namespace

RunController::RunController(const Config& config) : config_(config), folder_(config.output), checkpoints_(folder_) {
  keep_inputs(config, folder_);
  std::optional<Checkpoint> stored = config.train.resume ? checkpoints_.read() : std::nullopt;
  if (stored) {
    resumed_settings_ = settings_to_resume(*stored, config);

    config_ = with_choices(config, resumed_settings_, model_types());
    const Location where{checkpoints_.path(stored->state.epoch)};
    require_epochs_in_range(*stored, config_, where);
    compare_settings(*stored, config_, where);
    const std::vector<Moments>& moments = stored->state.moments;
    if (stored->state.updates > 0 && !moments.empty() &&
        std::ranges::count(moments, 0, &Moments::steps) == std::ssize(moments))
      spdlog::warn("the checkpoint is of a session with another optimizer than Adam, so Adam starts without moments");
    checkpoint_ = std::move(*stored);
    static_cast<History&>(summary_) = checkpoint_.history;
    if (summary_.epochs.size() == 1) {
      summary_.epochs = read_epochs_before(config.output, checkpoint_.state.epoch);
      summary_.epochs.push_back(checkpoint_.history.epochs.back());
    }
  } else if (!checkpoints_.epochs().empty() && !config.overwrite) {
    throw InputError({config.output},
                     "it holds an earlier run's checkpoint; add train.resume=true to go on with it, choose another "
                     "folder, or add overwrite=true");
  }

  // A run that ended before its first checkpoint starts again, unless it ended well.
  const bool goes_on = config.train.resume && (stored || !std::filesystem::exists(config.output / "summary.json"));
  claim_run_folder(folder_, !checkpoints_.epochs().empty(), config.overwrite || goes_on);
}

void RunController::inspect(const Dataset& dataset) {
  const std::map<std::string, std::string> now = fingerprint(dataset);
  // In checkpoints up to version 3, a HeteroData with whole numbers as targets has -1 for those of its other types.
  if (const auto labels = checkpoint_.dataset.find("labels");
      labels != checkpoint_.dataset.end() && labels->second == fingerprint_of_labels(dataset, -1))
    labels->second = now.at("labels");
  require_same_dataset(checkpoint_, now, config_);
  checkpoint_.dataset = now;
  notes_ = notes_of_training(dataset);
}

std::optional<TrainingState> RunController::state() const {
  return summary_.epochs.empty() && checkpoint_.state.updates == 0 ? std::nullopt : std::optional(checkpoint_.state);
}

EpochDecision RunController::begin(const SetUp& ready, bool has_own_loss) {
  const PlanSummary& plan = ready.plan;
  const Task& task = *ready.task;
  config_ = ready.config;
  notes_.schema = ready.schema_of_weights;
  checkpoint_.settings = in_brief(config_);
  notes_.keys = record_keys(config_);
  updates_in_epoch_ = updates_in_epoch(config_.train, task);
  const std::int64_t done = checkpoint_.state.epoch;
  const bool is_first = !log_;
  const bool has_ended = done == config_.train.epochs || has_converged();
  if (is_first) {
    if (done > 0) checkpoints_.set_aside_after(done);
    log_ = std::make_unique<RunLog>(folder_, config_, summary_.epochs);
    makes_weights_ = !has_ended;
    summary_.setup_seconds = since_start_.seconds();
    const bool resumes = !summary_.epochs.empty() || checkpoint_.state.updates > 0;
    if (resumes) print(fmt::format("Resuming {}\n", position_text()));
    if (!resumes && config_.train.resume)
      spdlog::warn("{} has no checkpoint, so the run starts at epoch 1", config_.output.string());
  }

  plan_ = &plan;
  info_ = ready.info;
  summary_.metrics = task.metrics();
  evaluating_seconds_ = seconds_for(task.flops_of_evaluating(), plan);
  loss_of_guessing_ = has_own_loss ? std::nullopt : task.loss_of_guessing();
  progress_ = std::make_unique<Progress>(config_.train.epochs, done, summary_.metrics.front());

  // A job that has not measured yet takes about a second for each rank to do so.
  const bool measured = has_measured_again_ || measures_cluster(config_);
  replanning_seconds_ = std::exchange(since_decision_, {}).seconds() + (measured ? 0 : count_of(plan.ranks));
  drift_.reset();
  if (config_.plan.adapt && plan.ranks.size() > 1 && !plan.is_of_fabric)
    drift_ = std::make_unique<Drift>(plan, measured);
  // A GPU's kernels are still running while its rank waits, so its computing time cannot correct the model.
  const auto is_cpu = [](const RankSpec& rank) { return rank.device == DeviceKind::cpu; };
  reviews_team_ = drift_ && config_.plan.drop_ranks &&
                  std::ranges::all_of(parse_cluster(plan.cluster, "the plan's cluster").ranks, is_cpu);
  review_.begin(plan);
  correction_.reset();

  if (has_ended) return end_early({});
  if (measured) log_->save_cluster(plan.cluster, done);
  summary_.epochs_before_plan = std::ssize(summary_.epochs);
  return {};
}

std::string RunController::position_text() const {
  const TrainingState& state = checkpoint_.state;
  const std::int64_t begun = state.updates % updates_in_epoch_;
  return begun == 0 ? fmt::format("after epoch {}", state.epoch)
                    : fmt::format("after update {} of epoch {}", begun, state.epoch + 1);
}

bool RunController::has_converged() const {
  const TrainOptions& options = config_.train;
  if (options.patience == 0 || summary_.epochs.empty()) return false;
  const EpochRecord& last = summary_.epochs.back();
  return last.evaluated && last.epoch - summary_.best.epoch >= options.patience && last.epoch < options.epochs;
}

/// Whether another epoch, with its evaluation, and then a checkpoint or the assessment of the best weights might not
/// fit.
bool RunController::is_out_of_time() const {
  constexpr double kMargin = 1.5;
  const TrainOptions& options = config_.train;
  const EpochRecord& last = summary_.epochs.back();
  const bool is_evaluated = options.evaluates_after(last.epoch + 1);
  const bool may_end = last.epoch + 1 == options.epochs || (is_evaluated && options.patience > 0);
  const double evaluating = evaluating_seconds_ * ((is_evaluated ? 1 : 0) + (may_end ? 1 : 0));
  const double training = std::max(0.0, since_decision_.seconds() - last.eval_seconds);
  return options.max_seconds > 0 &&
         since_start_.seconds() + (2 * training) + (kMargin * evaluating) > options.max_seconds;
}

/// A loss can be far off and still finite, and the run would then end well with useless weights.
void RunController::watch_loss(const EpochRecord& record) {
  constexpr double kLargeCrossEntropy = 50;  // guessing gives the logarithm of the number of classes
  constexpr double kExplosion = 20;          // times the first loss, or 1
  if (has_warned_of_loss_) return;
  const EpochRecord& first = summary_.epochs.front();
  if (record.epoch == 1 && loss_of_guessing_ && record.loss > kLargeCrossEntropy) {
    spdlog::warn(
        "the loss starts at {:.3g}, where guessing gives about {:.1f}; the features, or their sums over many "
        "neighbours, are likely too large, so scale them, or set model.norm=batch",
        record.loss, *loss_of_guessing_);
    has_warned_of_loss_ = true;
  } else if (record.loss > kExplosion * std::max(1.0, first.loss)) {
    spdlog::warn(
        "the loss has exploded from {:.3g} at epoch {} to {:.3g} at epoch {}; train.lr is likely too high at {:g}, "
        "so try train.lr={:g} or scale the features down",
        first.loss, first.epoch, record.loss, record.epoch, config_.train.lr,
        std::min(config_.train.lr / 10, TrainOptions().lr));
    has_warned_of_loss_ = true;
  }
}

EpochDecision RunController::after(const EpochResult& result, std::span<const Host> hosts) {
  constexpr const char* kRemedy = "lower train.lr, or scale the features down";
  const TrainOptions& options = config_.train;
  const EpochRecord& record = result.record;
  if (!std::isfinite(record.loss)) {
    // The weights of the epoch before gave this loss, so a checkpoint of them is of no use while there is an older one.
    if (checkpoints_.has_whole_up_to(record.epoch - 2)) checkpoints_.set_aside_after(record.epoch - 2);
    return {.next = EpochDecision::kGiveUp,
            .reason = fmt::format("the loss is {} at epoch {}; {}", record.loss, record.epoch, kRemedy)};
  }
  if (!result.weights_are_finite)
    return {.next = EpochDecision::kGiveUp,
            .reason = fmt::format("the weights are not finite after epoch {}; {}", record.epoch, kRemedy)};

  EpochDecision decision{.is_best = record.evaluated && improves(record, summary_.best, summary_.metrics.front())};
  if (decision.is_best) summary_.best = record;
  summary_.epochs.push_back(record);
  if (record.evaluated) evaluating_seconds_ = record.eval_seconds;
  watch_loss(record);
  log_->add(record);

  // A new plan is taken to win back half of what is lost.
  const auto epochs_left = static_cast<double>(options.epochs - record.epoch);
  const double at_stake = drift_ ? drift_->observe(result.times) * epochs_left / 2 : 0;
  // A correction waits if the cluster is measured first.
  if (reviews_team_ && !correction_) correction_ = review_.observe(result.times);
  const bool has_time =
      options.max_seconds == 0 || since_start_.seconds() + (2 * replanning_seconds_) < options.max_seconds;
  if (record.epoch == options.epochs || has_converged()) {
    decision.next = EpochDecision::kFinish;
  } else if (decision.stop = choose_stop(result.stop_requests, hosts, record.epoch);
             decision.stop.signal != 0 || is_out_of_time()) {
    decision.next = EpochDecision::kPause;
  } else if (at_stake > replanning_seconds_ && has_time) {
    decision.next = EpochDecision::kMeasure;
  } else if (correction_ && correction_->gained_seconds * epochs_left > 2 * replanning_seconds_ && has_time) {
    decision.next = EpochDecision::kChangeTeam;  // which pays even if the run has to go back
  }

  decision.saves = saves_before(decision.next);
  progress_->show(record, decision.next != EpochDecision::kGoOn);
  since_decision_ = {};
  return decision;
}

bool RunController::saves_before(EpochDecision::Next next) const {
  const std::int64_t every = config_.train.checkpoint_every;
  if (next == EpochDecision::kGoOn) return every > 0 && summary_.epochs.back().epoch % every == 0;
  // An older checkpoint must not stay the latest of a run that has ended.
  return next != EpochDecision::kFinish || every > 0 || !checkpoints_.epochs().empty();
}

EpochDecision RunController::end_early(EpochDecision decision) {
  was_ended_ = summary_.epochs.back().epoch < config_.train.epochs;
  if (summary_.best.epoch == 0) {
    summary_.best = summary_.epochs.back();
    decision.is_best = true;
  }
  return {.next = EpochDecision::kFinish, .is_best = decision.is_best, .saves = saves_before(EpochDecision::kFinish)};
}

bool RunController::replans_for(Cluster& now, double gradient_bytes) {
  const Cluster then = parse_cluster(plan_->cluster, "the plan's cluster");
  if (!drift_->is_explained_by(then, now, gradient_bytes)) {
    since_decision_ = {};
    return false;
  }
  for (int rank = 0; rank < now.size(); ++rank) {
    if (then.ranks[rank].memory_bytes < kUnlimited) now.ranks[rank].memory_bytes = then.ranks[rank].memory_bytes;
  }
  summary_.replans.push_back(checkpoint_.state.epoch);
  review_ = {};
  has_measured_again_ = true;
  print(fmt::format("The cluster's rates have changed; planning again after epoch {}\n", checkpoint_.state.epoch));
  return true;
}

Cluster RunController::change_team(PlanOptions& options) {
  const Correction correction = std::exchange(correction_, {}).value_or(Correction());
  options.team = correction.team;
  options.work_factor = correction.work_factor;
  summary_.replans.push_back(checkpoint_.state.epoch);
  print(fmt::format("By the times so far, the ranks {} are faster; planning again after epoch {}\n",
                    fmt::join(correction.team, ", "), checkpoint_.state.epoch));
  return parse_cluster(plan_->cluster, "the plan's cluster");
}

void RunController::write_checkpoint(TrainingState state) {
  checkpoint_.state = std::move(state);
  checkpoint_.history = {{summary_.epochs.end() - (summary_.epochs.empty() ? 0 : 1), summary_.epochs.end()},
                         summary_.best,
                         summary_.replans};
  log_->commit_to_disk();
  checkpoints_.write(checkpoint_);
}

void RunController::write_weights_of(bool best, std::vector<NamedTensor> weights, const Thresholds& of_best) const {
  if (best && summary_.best.epoch == 0) return;
  SavedWeights saved{std::move(weights), notes_};
  Thresholds& thresholds = saved.notes.schema.thresholds;
  thresholds = best || summary_.best.epoch == summary_.epochs.back().epoch ? of_best : Thresholds();
  if (info_.schema.has_two_classes() && !config_.train.positive_class.empty())
    thresholds.positive_class = config_.train.positive_class == info_.schema.output_name(0) ? 0 : 1;
  write_weights(reserve(best ? "best.safetensors" : "model.safetensors"), std::move(saved));
  if (best && makes_weights_) log_->remove_predictions();
}

void RunController::pause() const {
  log_->set_results_aside();
  print(fmt::format("Saved and stopped {}; to go on, run the same command with train.resume=true\n", position_text()));
}

void RunController::finish(std::vector<RankReport> ranks, std::span<const Host> hosts, Assessment assessment) {
  summary_.assessment = std::move(assessment);
  if (!summary_.best.evaluated) {  // as where a session has trained the last epoch
    for (const SplitAssessment& split : summary_.assessment.splits)
      std::ranges::copy(split.figures, std::back_inserter(summary_.best.figures));
  }
  summary_.is_on_one_host =
      std::ranges::all_of(hosts, [&](const Host& host) { return host.name == hosts.front().name; });
  summary_.stopped_early = was_ended_ || has_converged();
  summary_.ranks = std::move(ranks);
  write_report(reserve("report.html"), config_, info_, *plan_, &summary_);
  log_->finish(summary_, *plan_);
  print_summary(summary_, *plan_, config_);
}

}  // namespace graft
