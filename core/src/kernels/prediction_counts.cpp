#include "core/src/kernels/prediction_counts.hpp"

#include <cmath>

namespace graft {
namespace {

void count_class(std::span<const float> scores, Index label, PredictionCounts& counted) {
  const Index best = best_class(scores);
  ++counted.predicted[best];
  ++counted.actual[label];
  if (best != label) return;
  ++counted.hits[label];
  ++counted.correct;
}

void count_labels(std::span<const float> scores, const float* labels, LossKind kind, PredictionCounts& counted) {
  bool all_right = true;
  for (std::size_t column = 0; column < scores.size(); ++column) {
    if (std::isnan(labels[column])) continue;
    if (kind == LossKind::squared_error) {
      counted.hits[column] += std::pow(static_cast<double>(scores[column]) - labels[column], 2);
      ++counted.actual[column];
      continue;
    }
    const double predicted = scores[column] > 0 ? 1 : 0;
    counted.hits[column] += predicted * labels[column];
    counted.predicted[column] += predicted;
    counted.actual[column] += labels[column];
    all_right = all_right && predicted == labels[column];
  }
  counted.correct += all_right ? 1 : 0;
}

}  // namespace

PredictionCounts count_predictions(LossKind kind, const LossJob& job) {
  const std::vector<double> zeros(job.scores.width);
  PredictionCounts counted{.hits = zeros, .predicted = zeros, .actual = zeros};
  for (std::int64_t row = 0; row < job.scores.rows; ++row) {
    if ((job.splits[row] & bit_of(job.split)) == 0) continue;
    ++counted.rows;
    const std::span scores(job.scores.row(row), job.scores.row(row + 1));
    if (kind == LossKind::cross_entropy) {
      count_class(scores, static_cast<Index>(*job.labels.row(row)), counted);
    } else {
      count_labels(scores, job.labels.row(row), kind, counted);
    }
  }
  return counted;
}

}  // namespace graft
