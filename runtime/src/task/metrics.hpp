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
