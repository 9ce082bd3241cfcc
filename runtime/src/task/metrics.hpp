#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/src/task/objective.hpp"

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
  std::vector<double> squared_errors;  // by regression target, over `actual` values
  std::vector<float> scores;           // row by row, for ROC-AUC alone
  std::vector<float> truths;           // of the scores: 1, 0 or NaN

  MetricCounts& operator+=(const MetricCounts& other);
};

void fields(auto& archive, MaybeConst<MetricCounts> auto& self) {
  archive(self.rows, self.correct, self.loss, self.hits, self.predicted, self.actual, self.squared_errors, self.scores,
          self.truths);
}

struct Figure {
  std::string name;  // such as val_accuracy
  double value = 0;
};

void fields(auto& archive, MaybeConst<Figure> auto& self) { archive(self.name, self.value); }

inline constexpr std::array kFigurePrefixes{"train_", "val_", "test_"};  // by Split

std::string figure_name(Split split, Metric metric);
bool lower_is_better(Metric metric);

class Metrics {
 public:
  /// Throws InputError for a metric that does not suit the task.
  Metrics(std::vector<Metric> names, const DatasetInfo& info);

  /// The first decides which epoch is best.
  const std::vector<Metric>& names() const { return names_; }
  bool has(Metric name) const;
  /// Warns of a metric that these splits cannot give, or that cannot tell a good epoch from a bad one.
  void warn_if_blind() const;

  /// All but the loss. The training split leaves out ROC-AUC, whose scores would have to travel in every epoch.
  MetricCounts observe(ConstMatrix scores, const Supervision& supervision, Split split) const;
  /// Appends the metrics that are defined: none for an empty split, and no ROC-AUC with one class.
  void report(const MetricCounts& counts, Split split, std::vector<Figure>& figures) const;

 private:
  void observe_class(std::span<const float> scores, Index label, bool ranks, MetricCounts& counts) const;
  std::optional<double> compute(Metric name, const MetricCounts& counts, Split split) const;

  std::vector<Metric> names_;
  const DatasetInfo* info_;
};

}  // namespace graft
