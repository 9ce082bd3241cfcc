#pragma once

#include <graft/runtime/session.hpp>

#include "runtime/src/exchange/transfer.hpp"
#include "runtime/src/model/backend.hpp"
#include "runtime/src/model/prepared_schedule.hpp"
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

struct RestrictedPass {
  std::shared_ptr<PreparedSchedule> schedule;
  at::Tensor outputs;
};

/// Runs the model without gradients. Both functions are collective over the ranks that have work.
struct PassRunner {
  std::function<at::Tensor()> whole;
  std::function<RestrictedPass(PassScope)> restricted;
  Embeddings* embeddings = nullptr;  // each pass sets those that it has the names of; may be null
};

/// One rank's part of what an update trains on. The ranks that have work call each function together.
class Batch {
 public:
  Batch() = default;
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  virtual ~Batch() = default;

  /// Its targets and its hidden edges.
  virtual PassScope scope() const = 0;
  /// The outputs will be those of a restriction to that scope, which must outlive the batch.
  virtual void restrict_to(const PreparedSchedule& pass) = 0;

  /// From the model's result to the outputs that the functions below take.
  virtual at::Tensor outputs_of(const at::Tensor& result, TimeSpent& /*time*/) { return result; }
  virtual TrainingLoss loss(const at::Tensor& outputs, TimeSpent& time) = 0;
  // These two are for a program with a loss of its own, which may change their results.
  virtual MetricCounts count(const at::Tensor& outputs) = 0;
  virtual Outputs with_labels(const at::Tensor& outputs, TimeSpent& time) = 0;
};

/// Turns one rank's outputs, which lie on its device, into its part of the loss, the metrics and the predictions. The
/// ranks that have work call each function together.
class Scorer {
 public:
  Scorer() = default;
  Scorer(const Scorer&) = delete;
  Scorer& operator=(const Scorer&) = delete;
  virtual ~Scorer() = default;

  /// Updates count from 1, through all epochs. It sends nothing, and may run while another thread uses an earlier
  /// batch. The scorer must outlive the result.
  virtual std::unique_ptr<Batch> batch(std::int64_t update) = 0;
  /// The outputs that the functions below take. It leaves the embeddings with the same rows.
  virtual at::Tensor run(const PassRunner& passes, TimeSpent& /*time*/) { return passes.whole(); }
  /// By row of those: its place among all ranks' rows.
  virtual std::span<const GlobalId> places() const = 0;
  /// By Split, with the loss if that is one of the task's metrics.
  virtual std::vector<MetricCounts> count(const at::Tensor& outputs, std::span<const Split> splits, Counting counting,
                                          TimeSpent& time) = 0;
  /// A regression's outputs may be scaled.
  virtual at::Tensor in_units_of_labels(const at::Tensor& outputs) const { return outputs; }

  /// In evaluation, for a program with a loss of its own, which may change them.
  virtual Outputs with_labels(const at::Tensor& outputs, TimeSpent& time) = 0;
  /// For all ranks: rank 0 writes the files that follow from logits.npy. `outputs` are read only if that has all rows.
  virtual void write_predictions(const PredictionFiles& files, const at::Tensor& outputs) = 0;
};

}  // namespace graft
