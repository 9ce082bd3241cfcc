#include "runtime/src/train/trainer.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <thread>

#include "comm/src/transport/control.hpp"
#include "runtime/src/train/course.hpp"
#include "runtime/src/train/epochs.hpp"

namespace graft {
namespace {

/// A run is one or more *stretches* of epochs, each on a plan of its own. Each starts from the state that the Course
/// keeps, whether that came from a checkpoint or from the stretch before.
class Run {
 public:
  Run(Transport& transport, const Config& config) : transport_(&transport), config_(&config) {
    agree_with_first(transport, [&] { course_ = std::make_unique<Course>(config); });
  }

  /// Returns the cluster that the next stretch is to be planned for; none at the end.
  std::optional<Cluster> stretch(Platform& platform, const std::optional<Cluster>& cluster) {
    Job job(platform, *config_,
            {.purposes = {kTraining, kEvaluation},
             .cluster = cluster,
             .inspect = [&](const Dataset& dataset) { course_->inspect(dataset); },
             .prints_dataset = !cluster});
    Epochs epochs(job);
    TrainingState state = course_ ? course_->state() : TrainingState();
    broadcast(*transport_, state);
    agree(*transport_, [&] { epochs.restore(std::exchange(state, {})); });

    Order order = decide([&] { return course_->begin(job.plan(), job.info(), epochs.metrics().names()); });
    if (!cluster) timeline_ = {};
    const DeferredTermination deferred([&](const StopRequest& request) { answer(request, epochs); });
    while (order.next == Order::kGoOn || order.next == Order::kMeasure) {
      order = run_epoch(job, epochs);
      if (order.next != Order::kMeasure) continue;
      Cluster now = platform.measure();
      if (decide([&] { return course_->replans_for(now, job.trace().workloads[kTraining].gradient_bytes()); }))
        return now;
    }
    end(epochs, order);
    exit_status_ = order.stop.exit_status();
    return {};
  }

  int exit_status() const { return exit_status_; }

 private:
  /// Rank 0 decides for all.
  template <class Decision>
  std::invoke_result_t<Decision> decide(const Decision& decision) const {
    auto result = course_ ? decision() : std::invoke_result_t<Decision>();
    broadcast(*transport_, result);
    return result;
  }

  /// On the signals' thread. Open MPI's launcher kills the ranks a quarter of a second after its SIGTERM, so an epoch
  /// that does not end well before that is given up, and the one before it is saved.
  void answer(const StopRequest& request, Epochs& epochs) const {
    constexpr std::chrono::milliseconds kWaitForEpoch(50);
    if (!course_) return;
    if (!request.from_launcher) {
      spdlog::info("got {}, so the run saves and stops after this epoch; a second signal ends it at once",
                   request.name());
      return;
    }
    std::this_thread::sleep_for(kWaitForEpoch);
    try {
      epochs.offer_state([&](TrainingState state) { course_->rescue(std::move(state)); });
    } catch (const std::exception& error) {
      spdlog::error("{}", error.what());
    }
  }

  Order run_epoch(const Job& job, Epochs& epochs) {
    const EpochResult result = epochs.run(epochs.done() < config_->train.trace_epochs ? &timeline_ : nullptr);
    const Order order = decide([&] { return course_->after(result, job.platform().hosts()); });
    if (order.next == Order::kGiveUp) throw AgreedError(order.reason, kFailureStatus);
    if (order.is_best && job.has_work()) epochs.note_best();
    if (order.next == Order::kGoOn && !order.saves) return order;

    transport_->set_phase(fmt::format("the checkpoint of epoch {}", epochs.done()));
    const std::string state = job.from_first_worker([&] { return serialize(epochs.state()); });
    if (course_) course_->keep(deserialize<TrainingState>(state), order.saves);
    barrier(*transport_);  // so that the time of writing counts in no epoch
    return order;
  }

  void end(const Epochs& epochs, const Order& order) const {
    transport_->set_phase("the writing of the results");
    std::vector<RankReport> reports = gather_on_first(*transport_, epochs.report());
    const auto timelines = gather_on_first(*transport_, timeline_.intervals);
    if (!course_) return;
    if (std::ranges::any_of(timelines, [](const auto& rank) { return !rank.empty(); }))
      write_timelines(config_->output / "trace.json", timelines);
    if (order.next == Order::kPause) return course_->pause();
    course_->finish(std::move(reports));
  }

  Transport* transport_;
  const Config* config_;
  std::unique_ptr<Course> course_;  // on rank 0
  Timeline timeline_;
  int exit_status_ = 0;
};

}  // namespace

int train(Transport& transport, const Config& config) {
  Run run(transport, config);
  Platform platform(transport, config);
  std::optional<Cluster> cluster;
  while ((cluster = run.stretch(platform, cluster))) pool_trim();
  return run.exit_status();
}

}  // namespace graft
