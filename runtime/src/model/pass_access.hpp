#pragma once

#include <graft/runtime/model.hpp>

#include <optional>
#include "runtime/src/ops/costs.hpp"

namespace graft {

/// What a pass offers beyond the layer API, for models that are written against whole tensors and are translated into
/// it. All tensors are on the rank's device, and ids and positions are int64.
class PassAccess {
 public:
  explicit PassAccess(const Pass& pass) : state_(pass.state_) {}

  at::Device device() const;
  /// The same on every rank, and another in each epoch.
  std::uint64_t seed() const;
  bool is_traced() const;

  /// These two have an entry for each input row of the first block.
  at::Tensor vertex_ids() const;
  at::Tensor degrees() const;

  /// For each edge of a block whose `edges` the model has asked for: the ids of its ends. A `relation` other than -1 is
  /// that of its `edges_of`.
  at::Tensor source_ids(int step, int relation) const;
  at::Tensor target_ids(int step, int relation) const;
  /// Likewise its target's row. Asking for that keeps all of a target's edges on its rank.
  at::Tensor target_rows(int step, int relation) const;
  /// Likewise, in one column, how many edges it stands for; none unless they are a sample.
  std::optional<at::Tensor> multiplicities(int step, int relation) const;

  /// A row of `width` draws between 0 and 1 for each vertex of `ids`, or with `targets` for each edge from one. They
  /// are a function of the key and the ids, and so the same on any plan and device.
  at::Tensor uniform_draws(std::uint64_t key, const at::Tensor& ids, const std::optional<at::Tensor>& targets,
                           std::int64_t width) const;

  /// Tells the planner of work that no Block's function does.
  void note_work(int step, const TensorWork& work) const;

 private:
  PassState* state_;
};

}  // namespace graft
