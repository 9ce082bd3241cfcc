#include "runtime/src/model/reduced_rows.hpp"

#include <graft/core/error.hpp>

#include "runtime/src/device/tensors.hpp"
#include "runtime/src/ops/partial_results.hpp"

namespace graft {

void ReducedRows::begin_block(int hop, Index first) {
  hop_ = hop;
  first_ = first;
  reductions_ = 0;
}

at::Tensor ReducedRows::next(const PreparedSchedule& block, int hop, const std::function<at::Tensor()>& reduce) {
  const int number = reductions_++;
  const Step& planned = planned_->steps[hop]->step();
  if (!block.restriction || planned.precomputed || hop > hop_ || hop + 1 == planned_->hop_count()) return reduce();
  at::Tensor& all = results_[number];
  if (hop < hop_) {
    if (!all.defined() || all.size(0) != planned.targets)
      throw ContractError("the model reduces over other edges than before; it makes the same calls in every pass");
    return gather_rows(*block.device, block.restriction->rows, all);
  }

  at::Tensor rows = reduce();
  if (!all.defined()) all = new_matrix(*block.device, planned.targets, rows.size(1));
  all.narrow(0, first_, rows.size(0)).copy_(rows);
  return rows;
}

}  // namespace graft
