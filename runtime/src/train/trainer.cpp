#include "runtime/src/train/trainer.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <thread>

#include "comm/src/transport/control.hpp"
#include "core/src/cluster/host.hpp"
#include "core/src/config/config_file.hpp"
#include "runtime/src/job/restarts.hpp"
#include "runtime/src/train/rank_trainer.hpp"
#include "runtime/src/train/row_rescue.hpp"
#include "runtime/src/train/run_controller.hpp"
#include "runtime/src/train/set_up.hpp"

namespace graft {
namespace {

/// A run is one or more *stretches* of epochs, each on a plan of its own. Each but the first starts from the
/// checkpoint of the one before.
class Run {
 public:
  Run(Transport& transport, const Config& config, const Customization& custom, JobSources& sources)
      : transport_(&transport), custom_(&custom), sources_(&sources) {
    agree_with_first(transport, [&] { controller_ = std::make_unique<RunController>(config); });
    config_ = with_choices(config, decide([&] { return controller_->resumed_settings(); }), model_types());
    config_.plan.defers_gradients = custom.may_defer_gradients();
  }

  /// Returns whether another follows, on the cluster that the sources then have.
  bool stretch(Platform& platform) {
    const bool is_first = std::exchange(is_first_, false);
    JobRequest request{.given = custom_->model,
                       .inspect = [&](const Dataset& dataset) { controller_->inspect(dataset); }};
    if (!is_first) request.show_job = {};
    const SetUp ready = set_up(platform, config_, request, *sources_);
    const PreparedRank& rank = *ready.rank;
    agree(*transport_, [&] {
      if (custom_->loss && ready.info.schema.is_link())
        throw InputError(
            "a link task takes its loss from link.loss; for one of your own, write the loop with a Session");
    });
    RankTrainer trainer(ready, *custom_);
    Learner& learner = trainer.learner();
    std::optional<TrainingState> state = controller_ ? controller_->state() : std::nullopt;
    if (decide([&] { return state.has_value(); })) learner.restore(std::move(state).value_or(TrainingState()));
    EpochDecision decision = decide([&] { return controller_->begin(ready, static_cast<bool>(custom_->loss)); });
    if (decision.is_best && rank.has_work()) learner.note_best();
    if (is_first) timeline_ = {};
    note_that_training_has_begun(config_, transport_->size());

    std::optional<RowRescue> rescue;
    if (learner.owned() != nullptr)
      rescue.emplace(*transport_, [&](std::int64_t updates) { return trainer.offer_rows(updates); });
    const DeferredTermination deferred([&](const StopRequest& stop) { answer(stop, trainer, ready.info, rescue); });
    while (decision.next == EpochDecision::kGoOn || decision.next == EpochDecision::kMeasure) {
      decision = run_epoch(ready, trainer, platform.hosts());
      if (decision.next == EpochDecision::kChangeTeam) {
        sources_->set_cluster(controller_ ? controller_->change_team(config_.plan) : Cluster());
        return true;
      }
      if (decision.next != EpochDecision::kMeasure) continue;
      Cluster now = platform.measure();
      if (!decide([&] { return controller_->replans_for(now, rank.trace().workloads[kTraining].gradient_bytes()); }))
        continue;
      config_.plan.team.clear();
      config_.plan.work_factor = 1;
      sources_->set_cluster(std::move(now));
      return true;
    }
    outcome_ = {decision.stop.exit_status(), decision.next == EpochDecision::kPause, decision.reason};
    if (decision.next == EpochDecision::kGiveUp) return false;
    if (custom_->model) learner.share_with_idle_ranks();
    RankReport report = trainer.report();
    report.device_bytes = platform.device_bytes();
    Assessment assessment =
        outcome_.has_paused ? Assessment() : trainer.assess_best(decision.is_best && !custom_->after_epoch);
    write_weights(learner, assessment.thresholds);
    report.peak_bytes = peak_resident_bytes();
    end(report, platform.hosts(), std::move(assessment));
    return false;
  }

  const RunOutcome& outcome() const { return outcome_; }

 private:
  /// Rank 0 decides for all.
  template <class Choose>
  std::invoke_result_t<Choose> decide(const Choose& choose) const {
    auto result = controller_ ? choose() : std::invoke_result_t<Choose>();
    broadcast(*transport_, result);
    return result;
  }

  /// Whether the program wants no more epochs.
  bool ask_program(const PreparedRank& rank, Learner& learner, const EpochRecord& record) const {
    if (!rank.collectives().plan().includes(0)) {
      std::vector<NamedTensor> weights;
      learner.replicated().gather(false, weights);
      if (controller_) import_weights(rank.model(), weights, "the weights");
    }
    std::string line = metrics_line(record);
    broadcast(*transport_, line);
    const bool ends = custom_->after_epoch(parse_metrics_line(line).value_or(record));
    return std::ranges::max(all_gather(*transport_, ends ? 1 : 0)) == 1;
  }

  /// On the signals' thread. Open MPI's launcher kills the ranks a quarter of a second after its SIGTERM, so an epoch
  /// that does not end well before that is saved as far as it has got.
  void answer(const StopRequest& request, RankTrainer& trainer, const DatasetInfo& info,
              std::optional<RowRescue>& rescue) const {
    constexpr std::chrono::milliseconds kWaitForEpoch(50);
    if (!controller_) return;
    if (!request.from_launcher) {
      spdlog::info("got {}, so the run saves and stops after this epoch; a second signal ends it at once",
                   request.name());
      return;
    }
    std::this_thread::sleep_for(kWaitForEpoch);
    try {
      trainer.offer_state([&](TrainingState state) {
        if (!controller_->needs_rescue(state, rescue.has_value())) return;
        std::vector<NamedTensor> best = state.best_weights;
        if (rescue) {
          std::optional<std::vector<OwnedRows>> rows = rescue->fetch(state.updates);
          if (!rows) return;  // another rank has gone on
          rows->push_back(trainer.learner().owned()->snapshot());
          OwnedParameters::save_snapshots(*rows, info, controller_->checkpoints(), state, best);
        }
        controller_->write_checkpoint(std::move(state));
        controller_->write_weights_of(true, std::move(best));
        controller_->pause();
      });
    } catch (const std::exception& error) {
      spdlog::error("{}", error.what());
    }
  }

  EpochDecision run_epoch(const SetUp& ready, RankTrainer& trainer, std::span<const Host> hosts) {
    const PreparedRank& rank = *ready.rank;
    const EpochResult result = trainer.run(trainer.done() < config_.train.trace_epochs ? &timeline_ : nullptr);
    EpochDecision decision = decide([&] { return controller_->after(result, hosts); });
    if (decision.next == EpochDecision::kGiveUp) return decision;
    if (controller_ && custom_->show_progress) custom_->show_progress(result.record, ready.config.train.epochs);
    if (custom_->after_epoch && ask_program(rank, trainer.learner(), result.record))
      decision = decide([&] { return controller_->end_early(decision); });
    if (decision.is_best && rank.has_work()) trainer.learner().note_best();
    if (!decision.saves) return decision;

    transport_->set_phase(fmt::format("the checkpoint of epoch {}", trainer.done()));
    TrainingState state = trainer.learner().save(controller_ ? &controller_->checkpoints() : nullptr);
    if (controller_) controller_->write_checkpoint(std::move(state));
    barrier(*transport_);  // so that the time of writing counts in no epoch
    return decision;
  }

  void write_weights(const Learner& learner, const Thresholds& of_best) const {
    transport_->set_phase("the writing of the results");
    for (const bool best : {false, true}) {
      if (!best && outcome_.has_paused) continue;
      std::vector<NamedTensor> weights = learner.gather_weights(best);
      if (controller_) controller_->write_weights_of(best, std::move(weights), of_best);
    }
  }

  void end(const RankReport& report, std::span<const Host> hosts, Assessment assessment) const {
    std::vector<RankReport> reports = gather_on_first(*transport_, report);
    const auto timelines = gather_on_first(*transport_, timeline_.intervals);
    if (!controller_) return;
    if (std::ranges::any_of(timelines, [](const auto& rank) { return !rank.empty(); }))
      write_timelines(controller_->reserve("trace.json"), timelines);
    if (outcome_.has_paused) return controller_->pause();
    controller_->finish(std::move(reports), hosts, std::move(assessment));
  }

  Transport* transport_;
  Config config_;
  const Customization* custom_;
  JobSources* sources_;
  bool is_first_ = true;
  std::unique_ptr<RunController> controller_;  // on rank 0
  Timeline timeline_;
  RunOutcome outcome_;
};

}  // namespace

RunOutcome train_in_series(Transport& transport, const Config& config, const Customization& custom,
                           JobSources& sources) {
  Run run(transport, config, custom, sources);
  Platform platform(transport, config);
  while (run.stretch(platform)) pool_trim();
  return run.outcome();
}

int train(Transport& transport, const Config& config, const Customization& custom) {
  JobSources sources;
  const RunOutcome outcome = train_in_series(transport, config, custom, sources);
  if (!outcome.divergence.empty()) throw AgreedError(outcome.divergence, kFailureStatus);
  return outcome.exit_status;
}

}  // namespace graft
