#include "trainer.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include <graft/comm/control.hpp>

#include "course.hpp"
#include "epochs.hpp"

namespace graft {
namespace {

std::atomic<bool>& asked_to_stop() {
  static std::atomic<bool> asked;
  return asked;
}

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
    while (order.next == Order::kGoOn || order.next == Order::kMeasure) {
      order = run_epoch(job, epochs);
      if (order.next != Order::kMeasure) continue;
      Cluster now = platform.measure();
      if (decide([&] { return course_->replans_for(now, job.trace().workloads[kTraining].gradient_bytes()); }))
        return now;
    }
    end(epochs, order);
    return {};
  }

 private:
  /// Rank 0 decides for all.
  template <class Decision>
  std::invoke_result_t<Decision> decide(const Decision& decision) const {
    auto result = course_ ? decision() : std::invoke_result_t<Decision>();
    broadcast(*transport_, result);
    return result;
  }

  Order run_epoch(const Job& job, Epochs& epochs) {
    const EpochResult result =
        epochs.run(epochs.done() < config_->train.trace_epochs ? &timeline_ : nullptr, asked_to_stop());
    const Order order =
        decide([&] { return course_->after(result.record, result.times, result.asked_to_stop || asked_to_stop()); });
    if (order.next == Order::kGiveUp) {
      throw AgreedError(fmt::format("the loss is {} at epoch {}; lower train.lr, or scale the features down",
                                    result.record.loss, epochs.done()),
                        kFailureStatus);
    }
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
};

}  // namespace

void listen_for_stop() {
  asked_to_stop() = false;
  std::signal(SIGUSR1, [](int) { asked_to_stop() = true; });
}

void train(Transport& transport, const Config& config) {
  Run run(transport, config);
  Platform platform(transport, config);
  std::optional<Cluster> cluster;
  while ((cluster = run.stretch(platform, cluster))) pool_trim();
}

}  // namespace graft
