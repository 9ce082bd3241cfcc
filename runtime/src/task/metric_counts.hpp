#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/src/config/train_options.hpp"
#include "core/src/graph/split.hpp"
#include "core/src/util/archive.hpp"

/// Metrics are computed over the whole graph, as scikit-learn defines them: ranks send counts, and not their own means.
namespace graft {

/// What the metrics of one split are computed from: one rank's part, or all ranks' together.
struct MetricCounts {
  double rows = 0;
  double correct = 0;

  double loss = 0;
  std::vector<double> hits;  // by class: predicted, and true
  std::vector<double> predicted;
  std::vector<double> actual;
  std::vector<double> squared_errors;   // by regression target, over `actual` values
  std::vector<double> absolute_errors;  // likewise, where they are needed
  std::vector<float> scores;            // row by row, only where they are ranked
  std::vector<float> truths;            // of the scores: 1, 0 or NaN
  std::vector<double> confusion;        // by true class and predicted class; only when counted in full
  std::vector<double> sums;             // by the task's metric, for those that are a mean of so many `terms`
  std::vector<double> terms;
  std::vector<MetricCounts> subsets;  // by PairSubset, only when counted in full

  MetricCounts& operator+=(const MetricCounts& other);
};

void fields(auto& archive, MaybeConst<MetricCounts> auto& self) {
  archive(self.rows, self.correct, self.loss, self.hits, self.predicted, self.actual, self.squared_errors,
          self.absolute_errors, self.scores, self.truths, self.confusion, self.sums, self.terms, self.subsets);
}

/// What an epoch needs, or all that an Assessment does.
enum class Counting : std::uint8_t { for_metrics, in_full };

struct Figure {
  std::string name;  // such as val_accuracy
  double value = 0;
};

inline constexpr std::array kFigurePrefixes{"train_", "val_", "test_"};  // by Split

std::string figure_name(Split split, Metric metric);
bool lower_is_better(Metric metric);

}  // namespace graft
