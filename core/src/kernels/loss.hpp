#pragma once

#include <span>

#include "core/src/graph/split.hpp"
#include "core/src/kernels/matrix.hpp"

namespace graft {

/// In a softmax, smaller terms count for nothing, and would be denormal numbers, which are slow to multiply.
inline constexpr float kLeastExponent = -50;

enum class LossKind : std::uint8_t { cross_entropy, binary_cross_entropy, squared_error };

/// Each loss is `scale` times a sum over the rows in `split`. The same pass writes its gradient, which is zero in all
/// other rows.
struct LossJob {
  ConstMatrix scores;
  ConstMatrix labels;
  std::span<const SplitBits> splits;
  Matrix gradient;
  double scale = 1;
  std::span<const float> class_weights;  // empty: all 1
  Split split = kTrain;
};

/// The loss of softmax(scores), against one class index a row. A row counts with the weight of its class.
double cross_entropy(const LossJob& job);
/// The loss of sigmoid(scores), against labels of 0 and 1. A NaN label does not count, and a 1 counts with its class's
/// weight.
double binary_cross_entropy(const LossJob& job);
/// A NaN label does not count.
double squared_error(const LossJob& job);

/// The first of the highest scores.
Index best_class(std::span<const float> scores);

}  // namespace graft
