#pragma once

#include <span>

#include <graft/core/cluster.hpp>
#include <graft/core/reduction_plan.hpp>

namespace graft {

/// Spanning trees over `ranks` for an all-reduce of `bytes`. Each is grown along the links that are then least busy, so
/// a slow cut is crossed once each way, a slow pair not at all, and equal links share the load.
ReductionPlan plan_reduction(const Network& network, int size, std::span<const int> ranks, double bytes);

}  // namespace graft
