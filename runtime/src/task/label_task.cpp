#include "runtime/src/task/label_task.hpp"

#include <cmath>
#include <numbers>
#include <utility>

#include "runtime/src/task/linear_baseline.hpp"

namespace graft {

LabelTask::LabelTask(DatasetInfo info, const TrainOptions& options, Batching batching)
    : info_(std::move(info)),
      objective_(options, info_),
      metrics_(options, info_),
      batching_(std::move(batching)),
      seed_(options.seed) {}

std::optional<double> LabelTask::loss_of_guessing() const {
  if (info_.schema.task == LabelKind::regression) return {};
  return info_.schema.task == LabelKind::multiclass ? std::log(info_.schema.outputs) : std::numbers::ln2;
}

Baseline LabelTask::baseline(const Dataset& dataset) const {
  return {Baseline::kWithoutGraph, linear_baseline(dataset, metrics_)};
}

void LabelTask::add_cost_of_loss(Workload& training) const {
  constexpr Work kWorkPerClass{.flops = 500};  // the softmax and its gradient
  const auto classes = static_cast<double>(info_.schema.outputs);
  StepWork& last_hop = training.steps[training.depth() - 1];
  last_hop.backward.per_target += classes * kWorkPerClass;
  last_hop.target_bytes += 3 * classes * sizeof(float);
}

}  // namespace graft
