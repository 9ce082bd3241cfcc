#include "runtime/src/train/trainer.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <thread>

#include "comm/src/transport/control.hpp"
#include "core/src/cluster/host.hpp"
#include "core/src/config/config_file.hpp"
#include "runtime/src/train/rank_trainer.hpp"
#include "runtime/src/train/row_rescue.hpp"
#include "runtime/src/train/run_controller.hpp"
#include "runtime/src/train/set_up.hpp"

namespace graft {
namespace {

/// Collective: rank 0 gets the `bytes` of the first rank that has work, since it may have been left out itself.
std::string from_first_worker(const PreparedRank& rank, const std::function<std::string()>& bytes) {
  Transport& transport = rank.transport();
  const Rank worker{rank.collectives().plan().ranks().front()};
  if (transport.rank() == 0) return worker == 0 ? bytes() : receive_bytes(transport, worker);
  if (transport.rank() == worker) send_bytes(transport, kFirstRank, bytes());
  return "";
}

/// A run is one or more *stretches* of epochs, each on a plan of its own. Each starts from the state that the
/// RunController keeps, whether that came from a checkpoint or from the stretch before.
class Run {
 public:
  Run(Transport& transport, const Config& config, const Customization& custom, Reuse* reuse)
      : transport_(&transport), custom_(&custom), reuse_(reuse) {
    agree_with_first(transport, [&] { controller_ = std::make_unique<RunController>(config); });
    config_ = with_choices(config, decide([&] { return controller_->resumed_settings(); }), model_types());
  }

  /// Returns the cluster that the next stretch is to be planned for; none at the end.
  std::optional<Cluster> stretch(Platform& platform, const std::optional<Cluster>& cluster) {
    const SetUp ready =
        set_up(platform, config_,
               {.purposes = {kTraining, kEvaluation},
                .given = custom_->model,
                .cluster = cluster,
                .inspect = [&](const Dataset& dataset) { controller_->inspect(dataset); },
                .reuse = reuse_,
                .may_defer_gradients = custom_->may_defer_gradients() && config_.train.clip_grad_norm == 0,
                .prints_dataset = !cluster});
    const PreparedRank& rank = *ready.rank;
    agree(*transport_, [&] {
      if (custom_->loss && ready.info.schema.is_link())
        throw InputError(
            "a link task takes its loss from link.loss; for one of your own, write the loop with a Session");
    });
    RankTrainer trainer(ready, ready.config.train, *custom_);
    restore(trainer);
    if (rank.learned_rows() != nullptr && trainer.done() > 0)
      rank.learned_rows()->restore(config_.output / rows_name(trainer.done()));

    EpochDecision decision = decide([&] {
      return controller_->begin(ready.config, ready.plan, ready.info, *ready.task, static_cast<bool>(custom_->loss));
    });
    if (!cluster) timeline_ = {};
    std::optional<RowRescue> rescue;
    if (rank.learned_rows() != nullptr)
      rescue.emplace(*transport_, [&](std::int64_t epoch) { return trainer.offer_rows(epoch); });
    const DeferredTermination deferred(
        [&](const StopRequest& request) { answer(request, trainer, rank.learned_rows(), rescue); });
    while (decision.next == EpochDecision::kGoOn || decision.next == EpochDecision::kMeasure) {
      decision = run_epoch(rank, trainer, platform.hosts());
      if (decision.next != EpochDecision::kMeasure) continue;
      Cluster now = platform.measure();
      if (decide([&] { return controller_->replans_for(now, rank.trace().workloads[kTraining].gradient_bytes()); }))
        return now;
    }
    outcome_ = {decision.stop.exit_status(), decision.next == EpochDecision::kPause, decision.reason};
    if (decision.next == EpochDecision::kGiveUp) return {};
    if (custom_->model && count_of(rank.collectives().plan().ranks()) < transport_->size()) restore(trainer);
    RankReport report = trainer.report();
    report.device_bytes = platform.device_bytes();
    Assessment assessment = outcome_.has_paused ? Assessment() : trainer.assess_best();
    write_weights(rank, assessment.thresholds);
    report.peak_bytes = peak_resident_bytes();
    end(report, platform.hosts(), std::move(assessment));
    return {};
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

  /// Gives all ranks the state that rank 0 keeps.
  void restore(RankTrainer& trainer) const {
    TrainingState state = controller_ ? controller_->state() : TrainingState();
    broadcast(*transport_, state);
    agree(*transport_, [&] { trainer.restore(state); });
  }

  /// Whether the program wants no more epochs.
  bool ask_program(const PreparedRank& rank, const EpochRecord& record) const {
    if (!rank.collectives().plan().includes(0)) {
      const std::string weights = from_first_worker(rank, [&] { return serialize(export_weights(rank.model())); });
      if (controller_) import_weights(rank.model(), deserialize<std::vector<NamedTensor>>(weights), "the weights");
    }
    std::string line = metrics_line(record);
    broadcast(*transport_, line);
    const bool ends = custom_->after_epoch(parse_metrics_line(line).value_or(record));
    return std::ranges::max(all_gather(*transport_, ends ? 1 : 0)) == 1;
  }

  /// On the signals' thread. Open MPI's launcher kills the ranks a quarter of a second after its SIGTERM, so an epoch
  /// that does not end well before that is given up, and the one before it is saved.
  void answer(const StopRequest& request, RankTrainer& trainer, LearnedRows* own_rows,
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
        if (!controller_->needs_rescue(state.epoch)) return;
        std::optional<std::vector<OwnedRows>> rows = rescue ? rescue->fetch(state.epoch) : std::vector<OwnedRows>();
        if (!rows) return;  // another rank has got to its update, so this epoch is about to end
        if (own_rows != nullptr) rows->push_back(own_rows->snapshot());
        controller_->rescue(std::move(state), *rows);
      });
    } catch (const std::exception& error) {
      spdlog::error("{}", error.what());
    }
  }

  EpochDecision run_epoch(const PreparedRank& rank, RankTrainer& trainer, std::span<const Host> hosts) {
    const EpochResult result = trainer.run(trainer.done() < config_.train.trace_epochs ? &timeline_ : nullptr);
    EpochDecision decision = decide([&] { return controller_->after(result, hosts); });
    if (decision.next == EpochDecision::kGiveUp) return decision;
    if (controller_ && custom_->show_progress) custom_->show_progress(result.record);
    if (custom_->after_epoch && ask_program(rank, result.record))
      decision = decide([&] { return controller_->end_early(decision); });
    if (decision.is_best && rank.has_work()) trainer.note_best();
    if (decision.next == EpochDecision::kGoOn && !decision.saves) return decision;

    transport_->set_phase(fmt::format("the checkpoint of epoch {}", trainer.done()));
    const std::string state = from_first_worker(rank, [&] { return serialize(trainer.state()); });
    const std::uint64_t rows_hash =
        decision.saves && rank.learned_rows() != nullptr
            ? rank.learned_rows()->save(controller_ ? controller_->reserve_rows(trainer.done())
                                                    : std::filesystem::path())
            : 0;
    if (controller_) controller_->keep(deserialize<TrainingState>(state), decision.saves, rows_hash);
    barrier(*transport_);  // so that the time of writing counts in no epoch
    return decision;
  }

  void write_weights(const PreparedRank& rank, const Thresholds& of_best) const {
    transport_->set_phase("the writing of the results");
    for (const bool best : {false, true}) {
      if (!best && outcome_.has_paused) continue;
      std::optional<NamedTensor> rows;
      if (rank.learned_rows() != nullptr) {
        pool_trim();  // rank 0 is about to hold them all
        rows = rank.learned_rows()->gather(best);
      }
      if (controller_) controller_->write_weights_of(best, of_best, std::move(rows));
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
  Reuse* reuse_;
  std::unique_ptr<RunController> controller_;  // on rank 0
  Timeline timeline_;
  RunOutcome outcome_;
};

}  // namespace

RunOutcome train_in_series(Transport& transport, const Config& config, const Customization& custom, Reuse* reuse) {
  Run run(transport, config, custom, reuse);
  Platform platform(transport, config);
  std::optional<Cluster> cluster;
  while ((cluster = run.stretch(platform, cluster))) pool_trim();
  return run.outcome();
}

int train(Transport& transport, const Config& config, const Customization& custom) {
  const RunOutcome outcome = train_in_series(transport, config, custom, nullptr);
  if (!outcome.divergence.empty()) throw AgreedError(outcome.divergence, kFailureStatus);
  return outcome.exit_status;
}

}  // namespace graft
