#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/src/config/train_options.hpp"
#include "core/src/kernels/matrix.hpp"
#include "datasets/src/data/dataset.hpp"
#include "runtime/src/device/device.hpp"

namespace graft {

/// The labels and splits of some vertices.
struct Supervision {
  std::vector<float> labels;  // equally many for each
  std::vector<SplitBits> splits;
  std::vector<Index> training_numbers;  // of a shard's vertices: each one's place among those that train, if it does

  /// Appends vertex `row` of `all_labels` and `all_splits`.
  void add(std::span<const float> all_labels, std::span<const SplitBits> all_splits, std::int64_t row);
  ConstMatrix label_rows() const;
};

void fields(auto& archive, MaybeConst<Supervision> auto& self) {
  archive(self.labels, self.splits, self.training_numbers);
}

LossKind loss_kind_of(LabelKind task);

/// The task's loss: cross-entropy, binary cross-entropy or the squared error, as a mean over the whole graph's split.
class Objective {
 public:
  /// Throws InputError for class weights that do not suit the dataset.
  Objective(const TrainOptions& options, const DatasetInfo& info);

  /// These rows' part of the loss, and its gradient. Class weights count in the training split alone. A batch with this
  /// `share` of the split's vertices gets an unbiased estimate of the whole loss.
  Later<double> loss(Device& device, ConstMatrix scores, const Supervision& supervision, Split split, Matrix gradient,
                     double share = 1) const;

 private:
  const DatasetInfo* info_;
  std::vector<float> class_weights_;
  double training_total_;
};

}  // namespace graft
