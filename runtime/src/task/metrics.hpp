#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/src/task/metric_counts.hpp"
#include "runtime/src/task/objective.hpp"

namespace graft {

/// The metrics of predicted labels.
class Metrics {
 public:
  /// Throws InputError for a metric that does not suit the task.
  Metrics(std::vector<Metric> names, const DatasetInfo& info);

  /// The first decides which epoch is best.
  const std::vector<Metric>& names() const { return names_; }
  bool has(Metric name) const;
  /// Warns of a metric that these splits cannot give, or that cannot tell a good epoch from a bad one.
  void warn_if_blind() const;

  /// All but the loss, from scores on the device. The training split leaves out ROC-AUC, whose scores would have to
  /// travel in every epoch.
  Later<MetricCounts> observe(Device& device, ConstMatrix scores, const Supervision& supervision, Split split) const;
  /// Appends the metrics that are defined: none for an empty split, and no ROC-AUC with one class.
  void report(const MetricCounts& counts, Split split, std::vector<Figure>& figures) const;

 private:
  void add_log_odds(std::span<const float> scores, Index label, MetricCounts& counts) const;
  void add_ranked(ConstMatrix scores, const Supervision& supervision, Split split, MetricCounts& counts) const;
  std::optional<double> compute(Metric name, const MetricCounts& counts, Split split) const;

  std::vector<Metric> names_;
  const DatasetInfo* info_;
};

}  // namespace graft
