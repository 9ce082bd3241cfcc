#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <map>

#include "runtime/src/model/prepared_schedule.hpp"

namespace graft {

/// What a model has been given of its edges so far, in a pass that goes in blocks. The model runs once for each block,
/// and its earlier hops then take their results from here.
class ReducedRows {
 public:
  explicit ReducedRows(const PreparedSchedule& planned) : planned_(&planned) {}

  /// The model is about to run on a block of this hop's targets, from `first` on.
  void begin_block(int hop, Index first);
  /// The result of the run's next reduction over edges, which `reduce` computes unless it is of an earlier hop.
  at::Tensor next(const PreparedSchedule& block, int hop, const std::function<at::Tensor()>& reduce);

 private:
  const PreparedSchedule* planned_;
  std::map<int, at::Tensor> results_;  // by the reduction's number in a run, with a row for each planned target
  int hop_ = 0;
  Index first_ = 0;
  int reductions_ = 0;
};

}  // namespace graft
