#pragma once

#include <variant>

#include "runtime/src/device/gpu/maps.hpp"
#include "runtime/src/device/gpu/reductions.hpp"

namespace graft::gpu {

template <int kLanes, class Launch>
void launch_sum(const Sum& job, const Launch& launch) {
  const bool has_heads = job.weights.data != nullptr && job.weights.width > 1;
  if (job.form == SumForm::kWarpPerRow && !has_heads) return launch(SumEdges<kLanes, 2, 4>(job));
  if (job.form == SumForm::kWideWarpPerRow && !has_heads) return launch(SumEdges<kLanes, 4, 2>(job));
  if (job.form == SumForm::kDeep) return launch(SumEdges<kLanes, 1, 8>(job));
  launch(SumEdges<kLanes, 1, 4>(job));
}

template <int kLanes, class AnyJob, class Launch>
void launch_with_lanes(const AnyJob& job, const Launch& launch) {
  if constexpr (std::is_same_v<AnyJob, Sum>) {
    launch_sum<kLanes>(job, launch);
    launch(ReduceHubs<Sum, kLanes>{job});
  } else if constexpr (requires { job.edges; }) {
    launch(ReduceEdges<AnyJob, kLanes>{job});
    launch(ReduceHubs<AnyJob, kLanes>{job});
  } else {
    launch(Map<AnyJob, kLanes>{job});
  }
}

template <class AnyJob, class Launch>
void launch_job(const AnyJob& job, const Launch& launch) {
  if (job.out.width == 0) return;
  if constexpr (std::is_same_v<AnyJob, SliceCounts>) {
    launch(CountSlices{job});
  } else if constexpr (requires { value(job, std::int64_t{}); }) {
    launch(MapRows<AnyJob>{job});
  } else if (const int lanes = lanes_of(job); lanes == 4) {
    launch_with_lanes<4>(job, launch);
  } else if (lanes == 2) {
    launch_with_lanes<2>(job, launch);
  } else {
    launch_with_lanes<1>(job, launch);
  }
}

/// Calls `launch(kernel)` for each kernel of a job, in order. That has to run `kernel(thread)` for every thread below
/// `kernel.threads()`. The threads of one kernel share nothing, so they may run in any order.
template <class Launch>
void launch_kernels(const Job& job, const Launch& launch) {
  std::visit([&](const auto& chosen) { launch_job(chosen, launch); }, job);
}

}  // namespace graft::gpu
