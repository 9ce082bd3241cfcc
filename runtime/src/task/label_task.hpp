#pragma once

#include "runtime/src/task/label_settings.hpp"

namespace graft {

/// Predicting classes or numbers: the loss, the metrics and the baseline, whatever the labels are of.
class LabelTask : public Task {
 public:
  /// Throws InputError for settings that do not suit the dataset.
  LabelTask(DatasetInfo info, const TrainOptions& options, Batching batching);

  void warn_of_blind_metrics() const override { metrics_.warn_if_blind(); }
  Purpose purpose_of_evaluating() const final { return kPrediction; }
  const Batching& batching() const final { return batching_; }
  const std::vector<Metric>& metrics() const final { return metrics_.names(); }
  void report(const MetricCounts& counts, Split split, std::vector<Figure>& figures) const final {
    metrics_.report(counts, split, figures);
  }
  Assessment assess(std::span<const MetricCounts> counts) const final { return metrics_.assess(counts); }
  std::optional<double> loss_of_guessing() const final;
  Baseline baseline(const Dataset& dataset) const final;

 protected:
  const DatasetInfo& info() const { return info_; }
  LabelSettings settings() const { return {&info_, &objective_, &metrics_, &batching_, seed_}; }
  /// For labels of vertices.
  void add_cost_of_loss(Workload& training) const;

 private:
  DatasetInfo info_;
  Objective objective_;
  Metrics metrics_;
  Batching batching_;
  std::int64_t seed_;
};

/// For a row of labels for each vertex.
std::unique_ptr<Task> make_vertex_task(const DatasetInfo& info, const TrainOptions& options);
/// For labels that have Subjects. The moments of a model that `takes_statistics` over the vertices never share a pass.
std::unique_ptr<Task> make_subject_task(const DatasetInfo& info, const TrainOptions& options, bool takes_statistics);

}  // namespace graft
