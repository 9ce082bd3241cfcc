#pragma once

#include <functional>
#include <memory>

#include "runtime/src/model/registry.hpp"
#include "runtime/src/output/results.hpp"
#include "runtime/src/train/updates/optimizer.hpp"

namespace at {
class Tensor;
}

namespace graft {

struct Outputs;

/// From one rank's scores to its part of a split's loss. The ranks that have work call it together.
using SplitLoss = std::function<at::Tensor(const at::Tensor& scores)>;

/// What a loss may ask of the ranks that have work.
struct LossContext {
  std::int64_t outputs = 0;
  int ranks = 1;
  int place = 0;                                     // of this rank among them
  std::function<at::Tensor(const at::Tensor&)> sum;  // collective, of float32 and without a gradient
};

/// What a program brings to a run in place of Graft's own. Each member is optional, and the same on every rank.
struct Customization {
  GivenModel model;
  /// Collective over the ranks that have work. `rows` has no scores, and `mask` is one of its masks. With batches, it
  /// is called for each.
  std::function<SplitLoss(const Outputs& rows, const at::Tensor& mask, const LossContext&)> loss;
  /// For each plan. What it has learnt comes through `restore`.
  std::function<std::unique_ptr<Optimizer>(const Model&)> optimizer;
  /// On every rank, after each epoch and before its checkpoint. If any returns true, the run ends. Rank 0 and the ranks
  /// that have work then have the epoch's weights.
  std::function<bool(const EpochRecord&)> after_epoch;
  /// On rank 0, after each of the run's `epochs`. It may not touch the model.
  std::function<void(const EpochRecord&, std::int64_t epochs)> show_progress;

  /// Graft's own loss and optimizer alone are known to let the next pass start before all weights are updated.
  bool may_defer_gradients() const { return !loss && !optimizer && !after_epoch; }
};

}  // namespace graft
