#pragma once

#include <latch>
#include <memory>
#include <span>

#include <graft/comm/transport.hpp>
#include <graft/core/reduction_plan.hpp>

namespace graft {

/// Starts to sum `values` in place over the ranks of `plan`, and returns a latch that opens when they hold the result.
/// Every rank ends with the same bits, in every run. Collective over those ranks; `plan` must outlive the operation.
std::shared_ptr<std::latch> start_all_reduce(Transport& transport, const ReductionPlan& plan, std::span<float> values);

}  // namespace graft
