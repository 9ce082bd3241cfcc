#pragma once

#include <latch>
#include <memory>
#include <span>

#include <graft/comm/transport.hpp>
#include <graft/core/reduction_plan.hpp>

namespace graft {

/// Starts to sum `values` in place over the ranks of `plan`, and returns a latch that opens when they hold the result.
/// Every rank ends with the same bits, in every run. Collective over those ranks. It holds `owner`, of the values,
/// until it is done, so that an error may unwind the caller meanwhile.
std::shared_ptr<std::latch> start_all_reduce(Transport& transport, const ReductionPlan& plan, std::span<float> values,
                                             std::shared_ptr<const void> owner = nullptr);

}  // namespace graft
