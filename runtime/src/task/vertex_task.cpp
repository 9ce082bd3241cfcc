#include "runtime/src/task/vertex_task.hpp"

#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "runtime/src/task/linear_baseline.hpp"
#include "runtime/src/task/metrics.hpp"
#include "runtime/src/task/vertex_scorer.hpp"

namespace graft {
namespace {

class VertexTask final : public Task {
 public:
  VertexTask(DatasetInfo info, const TrainOptions& options)
      : info_(std::move(info)),
        objective_(options, info_),
        metrics_(options, info_),
        batching_{.labels = info_.split_sizes[kTrain], .size = options.batch_size, .fanouts = options.fanout},
        seed_(options.seed) {}

  void warn_of_blind_metrics() const override { metrics_.warn_if_blind(); }

  std::vector<PurposeBits> needed_outputs(const Dataset& dataset) const override {
    std::vector<PurposeBits> needed(dataset.splits.size(), bit_of(kPrediction));
    for (std::size_t vertex = 0; const SplitBits splits : dataset.splits) {
      if ((splits & bit_of(kTrain)) != 0) needed[vertex] |= bit_of(kTraining);
      if ((splits & (bit_of(kValidation) | bit_of(kTest))) != 0) needed[vertex] |= bit_of(kEvaluation);
      ++vertex;
    }
    return needed;
  }

  Purpose purpose_of_evaluating() const override { return kPrediction; }

  void add_costs(const Trace& /*trace*/, std::vector<Workload>& workloads) const override {
    Workload& training = workloads[kTraining];
    constexpr Work kWorkPerClass{.flops = 500};  // the softmax and its gradient
    const auto classes = static_cast<double>(info_.schema.outputs);
    StepWork& last_hop = training.steps[training.depth() - 1];
    last_hop.backward.per_target += classes * kWorkPerClass;
    last_hop.target_bytes += 3 * classes * sizeof(float);
  }

  const Batching& batching() const override { return batching_; }

  std::string supervision_for(const Dataset& dataset, const Shard& shard) const override {
    Supervision supervision;
    std::vector<Index> numbers(batching_.batches() > 1 ? dataset.splits.size() : 0);
    std::transform_exclusive_scan(dataset.splits.begin(), dataset.splits.begin() + std::ssize(numbers), numbers.begin(),
                                  0, std::plus(),
                                  [](SplitBits splits) { return (splits & bit_of(kTrain)) != 0 ? 1 : 0; });
    for (const GlobalId vertex : shard.vertices) {
      supervision.add(dataset.labels, dataset.splits, to_integer(vertex));
      if (!numbers.empty()) supervision.training_numbers.push_back(numbers[to_integer(vertex)]);
    }
    return serialize(supervision);
  }

  std::shared_ptr<Scorer> scorer(const ScoringSite& site) const override {
    return make_vertex_scorer({&info_, &objective_, &metrics_, &batching_, seed_}, site);
  }

  const std::vector<Metric>& metrics() const override { return metrics_.names(); }

  void report(const MetricCounts& counts, Split split, std::vector<Figure>& figures) const override {
    metrics_.report(counts, split, figures);
  }

  Assessment assess(std::span<const MetricCounts> counts) const override { return metrics_.assess(counts); }

  std::optional<double> loss_of_guessing() const override {
    if (info_.schema.task == LabelKind::regression) return {};
    return info_.schema.task == LabelKind::multiclass ? std::log(info_.schema.outputs) : std::numbers::ln2;
  }

  Baseline baseline(const Dataset& dataset) const override {
    return {Baseline::kWithoutGraph, linear_baseline(dataset, metrics_)};
  }

 private:
  DatasetInfo info_;
  Objective objective_;
  Metrics metrics_;
  Batching batching_;
  std::int64_t seed_;
};

}  // namespace

std::unique_ptr<Task> make_vertex_task(const DatasetInfo& info, const TrainOptions& options) {
  return std::make_unique<VertexTask>(info, options);
}

}  // namespace graft
