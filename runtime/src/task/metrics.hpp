#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/src/task/assessment.hpp"
#include "runtime/src/task/objective.hpp"

namespace graft {

/// Those of labels, where the user names none.
std::vector<Metric> default_metrics(const DataSchema& schema);

/// All that `graft evaluate` gives for such a dataset.
std::vector<Metric> suitable_metrics(const DataSchema& schema);

/// The metrics of predicted labels.
class Metrics {
 public:
  /// Throws InputError for a metric or a positive class that does not suit the task.
  Metrics(const TrainOptions& options, const DatasetInfo& info);

  /// The first decides which epoch is best.
  const std::vector<Metric>& names() const { return names_; }
  bool has(Metric name) const;
  /// Warns of a metric that these splits cannot give, or that cannot tell a good epoch from a bad one.
  void warn_if_blind() const;

  /// All but the loss, from scores on the device. Unless it is counted in full, the training split leaves out the
  /// metrics that rank its scores, which would have to travel in every epoch.
  Later<MetricCounts> observe(Device& device, ConstMatrix scores, const Supervision& supervision, Split split,
                              Counting counting) const;
  /// Appends the metrics that are defined: none for an empty split, and no ROC-AUC with one class.
  void report(const MetricCounts& counts, Split split, std::vector<Figure>& figures) const;
  /// From each split's counts in full. The thresholds are the schema's, or else are chosen on the validation split.
  Assessment assess(std::span<const MetricCounts> by_split) const;

 private:
  bool ranks(Split split, Counting counting) const;
  void add_confusion(ConstMatrix scores, const Supervision& supervision, Split split, MetricCounts& counts) const;
  Thresholds choose_thresholds(const MetricCounts& validation) const;
  SplitAssessment assess_split(const MetricCounts& counts, Split split, const Thresholds& thresholds) const;
  void add_log_odds(std::span<const float> scores, Index label, MetricCounts& counts) const;
  void add_ranked(ConstMatrix scores, const Supervision& supervision, Split split, MetricCounts& counts) const;
  std::optional<double> compute(Metric name, const MetricCounts& counts, Split split) const;

  std::vector<Metric> names_;
  const DatasetInfo* info_;
  Index positive_;  // of two classes
};

}  // namespace graft
