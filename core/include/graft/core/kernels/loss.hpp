#pragma once

#include <span>
#include <vector>

#include <graft/core/kernels/matrix.hpp>
#include <graft/core/split.hpp>

namespace graft {

/// `weight` times the cross-entropy of softmax(scores), summed over the rows in the training split. The same pass
/// writes its gradient, which is zero in all other rows.
double cross_entropy(ConstMatrix scores, std::span<const Index> labels, std::span<const SplitBits> splits,
                     double weight, Matrix gradient);

/// For each Split, the number of its rows whose first highest score is at their label.
std::vector<double> count_correct(ConstMatrix scores, std::span<const Index> labels, std::span<const SplitBits> splits);

}  // namespace graft
