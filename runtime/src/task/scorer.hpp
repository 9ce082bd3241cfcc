#pragma once

#include <graft/runtime/session.hpp>

#include "runtime/src/exchange/transfer.hpp"
#include "runtime/src/task/task.hpp"

namespace graft {

/// One rank in the passes of one purpose. All but the `supervision` must outlive a Scorer.
struct ScoringSite {
  const std::string* supervision = nullptr;
  Purpose purpose = kTraining;
  OutputRows rows;
  PreparedStep* pairs = nullptr;  // it brings what Task::pairs_to_read asked for
  ExchangeContext exchange;       // without its `time`
  const Model* model = nullptr;
};

/// One rank's part of an update's loss.
struct TrainingLoss {
  at::Tensor start;  // of the backward pass, with its `gradient`
  at::Tensor gradient;
  Later<MetricCounts> counts;
};

/// Turns one rank's outputs, which lie on its device, into its part of the loss, the metrics and the predictions. The
/// ranks that have work call each function together. Updates count from 1, through all epochs.
class Scorer {
 public:
  Scorer() = default;
  Scorer(const Scorer&) = delete;
  Scorer& operator=(const Scorer&) = delete;
  virtual ~Scorer() = default;

  virtual TrainingLoss loss(const at::Tensor& outputs, std::int64_t update, TimeSpent& time) = 0;
  /// By Split, with the loss if that is one of the task's metrics.
  virtual std::vector<MetricCounts> count(const at::Tensor& outputs, std::span<const Split> splits, Counting counting,
                                          TimeSpent& time) = 0;
  /// A regression's outputs may be scaled.
  virtual at::Tensor in_units_of_labels(const at::Tensor& outputs) const { return outputs; }

  /// For a program with a loss of its own, which may change them.
  virtual Outputs with_labels(const at::Tensor& outputs, std::int64_t update, TimeSpent& time) = 0;
  /// For all ranks: rank 0 writes the files.
  virtual void write_predictions(const PredictionFiles& files, const at::Tensor& outputs) = 0;
};

}  // namespace graft
