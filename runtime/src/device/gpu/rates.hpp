#pragma once

#include <functional>

#include "core/src/cluster/cluster.hpp"
#include "runtime/src/device/device.hpp"

namespace graft {

/// Times a GPU's real kernels and its copies for about `seconds`, and fills in those rates. `start_together` is called
/// when all is ready, so that ranks which share a GPU are timed while they do.
RankSpec measure_gpu(const Device& measured, double seconds, const std::function<void()>& start_together);

}  // namespace graft
