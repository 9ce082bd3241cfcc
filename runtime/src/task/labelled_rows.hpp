#pragma once

#include <memory>
#include <optional>

#include "runtime/src/task/label_settings.hpp"
#include "runtime/src/task/scorer.hpp"

/// What the scorers of labels share, whatever a row of labels is about.
namespace graft {

/// The labels of the rows of some outputs.
class LabelledRows {
 public:
  /// `rows` are positions in the `supervision`. `vertices` has one for each, or both ends of each pair.
  LabelledRows(const LabelSettings& settings, const ScoringSite& site, const Supervision& supervision,
               std::span<const Index> rows, std::vector<GlobalId> vertices);

  const Supervision& given() const { return given_; }
  Later<MetricCounts> observe(const at::Tensor& outputs, Split split, Counting counting) const;
  Later<double> loss(const at::Tensor& outputs, Split split, const at::Tensor& gradient, double share = 1) const;
  /// On a GPU, making the copies waits for nothing.
  Outputs with_labels(const at::Tensor& outputs);

 private:
  const Supervision& as_trained() const { return scaled_ ? *scaled_ : given_; }
  Outputs make_tensors() const;

  LabelSettings settings_;
  Purpose purpose_;
  std::vector<GlobalId> vertices_;
  Supervision given_;
  std::optional<Supervision> scaled_;
  Outputs tensors_;
  std::unique_ptr<Device> device_;
};

class LabelBatch : public Batch {
 public:
  /// It has this `share` of all training labels.
  explicit LabelBatch(double share) : share_(share) {}

  TrainingLoss loss(const at::Tensor& outputs, TimeSpent& time) final;
  MetricCounts count(const at::Tensor& outputs) final {
    return labelled().observe(outputs, kTrain, Counting::for_metrics)();
  }
  Outputs with_labels(const at::Tensor& outputs, TimeSpent& /*time*/) final { return labelled().with_labels(outputs); }

 private:
  virtual LabelledRows& labelled() = 0;

  double share_;
};

class LabelScorer : public Scorer {
 public:
  LabelScorer(const LabelSettings& settings, const ScoringSite& site) : settings_(settings), site_(site) {}

  std::vector<MetricCounts> count(const at::Tensor& outputs, std::span<const Split> splits, Counting counting,
                                  TimeSpent& time) final;
  at::Tensor in_units_of_labels(const at::Tensor& outputs) const final;
  Outputs with_labels(const at::Tensor& outputs, TimeSpent& /*time*/) final { return labelled().with_labels(outputs); }
  void write_predictions(const PredictionFiles& files, const at::Tensor& outputs) final;

  const LabelSettings& settings() const { return settings_; }
  const ScoringSite& site() const { return site_; }
  /// That of all training labels which an update has.
  double share_of(std::int64_t update) const {
    return static_cast<double>(settings_.batching->labels_in(update)) / static_cast<double>(settings_.batching->labels);
  }

 private:
  virtual LabelledRows& labelled() = 0;

  LabelSettings settings_;
  ScoringSite site_;
};

}  // namespace graft
