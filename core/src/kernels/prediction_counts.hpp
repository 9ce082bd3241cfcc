#pragma once

#include <vector>

#include "core/src/kernels/loss.hpp"

namespace graft {

/// How the predictions of a split's rows compare with their labels.
struct PredictionCounts {
  double rows = 0;
  double correct = 0;        // rows whose every label is predicted
  std::vector<double> hits;  // by class: predicted, and true. For a regression, the squared errors
  std::vector<double> predicted;
  std::vector<double> actual;  // for a regression, the labels that are known
};

/// The prediction is the best class under cross-entropy, and each class with a positive score under the binary one.
PredictionCounts count_predictions(LossKind kind, const LossJob& job);

}  // namespace graft
