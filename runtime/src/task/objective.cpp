#include "runtime/src/task/objective.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

#include "core/src/kernels/loss.hpp"

namespace graft {

void Supervision::add(std::span<const float> all_labels, std::span<const SplitBits> all_splits, std::int64_t row) {
  const std::size_t width = all_labels.size() / all_splits.size();
  std::ranges::copy(all_labels.subspan(row * width, width), std::back_inserter(labels));
  splits.push_back(all_splits[row]);
}

ConstMatrix Supervision::label_rows() const {
  return {labels.data(), std::ssize(splits), splits.empty() ? 0 : std::ssize(labels) / std::ssize(splits)};
}

LossKind loss_kind_of(LabelKind task) {
  if (task == LabelKind::multiclass) return LossKind::cross_entropy;
  return task == LabelKind::multilabel ? LossKind::binary_cross_entropy : LossKind::squared_error;
}

Objective::Objective(const TrainOptions& options, const DatasetInfo& info)
    : info_(&info),
      class_weights_(options.class_weights.begin(), options.class_weights.end()),
      training_total_(static_cast<double>(info.split_labels[kTrain])) {
  const LabelKind task = info.schema.task;
  if (!options.balance_classes && class_weights_.empty()) return;
  if (task == LabelKind::regression)
    throw InputError("train.class_weights is set, and a regression has no classes; remove it");
  for (std::int64_t output = 0; options.balance_classes && output < info.schema.outputs; ++output) {
    const std::int64_t size = info.class_sizes[kTrain][output];
    const std::int64_t others = info.class_labelled[kTrain][output] - (task == LabelKind::multilabel ? size : 0);
    class_weights_.push_back(size == 0 || others == 0 ? 1 : static_cast<float>(others) / static_cast<float>(size));
  }

  if (std::ssize(class_weights_) != info.schema.outputs) {
    throw InputError(
        fmt::format("train.class_weights has {} numbers and the dataset has {} classes; give one for each, in the "
                    "order that graft info lists",
                    class_weights_.size(), info.schema.outputs));
  }
  if (task != LabelKind::multiclass) return;
  training_total_ = 0;
  for (std::size_t output = 0; output < class_weights_.size(); ++output)
    training_total_ += class_weights_[output] * static_cast<double>(info.class_sizes[kTrain][output]);
  if (training_total_ == 0) throw InputError("train.class_weights gives every training vertex the weight 0; raise one");
}

Later<double> Objective::loss(Device& device, ConstMatrix scores, const Supervision& supervision, Split split,
                              Matrix gradient, double share) const {
  LossJob job{.scores = scores,
              .labels = supervision.label_rows(),
              .splits = supervision.splits,
              .gradient = gradient,
              .scale = 1 / static_cast<double>(info_->split_labels[split]),
              .split = split};
  if (split == kTrain) {
    job.scale = 1 / (share * training_total_);
    job.class_weights = class_weights_;
  }
  return device.loss(loss_kind_of(info_->schema.task), job);
}

}  // namespace graft
