#pragma once

#include <ATen/core/Tensor.h>

#include "comm/src/collectives/collectives.hpp"
#include "runtime/src/device/device.hpp"

namespace graft {

/// Collective over the ranks that have work: starts to add up a float32 tensor of each. All will wait for
/// it soon. It waits for no GPU.
Later<at::Tensor> start_sum(Device& device, Collectives& collectives, const at::Tensor& part);
/// The same for gradients, which give way to those. `residuals`, if not null, has a value for each of theirs, as
/// Collectives::all_reduce_gradients takes them.
Later<at::Tensor> start_gradient_sum(Device& device, Collectives& collectives, const at::Tensor& part,
                                     const std::shared_ptr<float>& residuals);

}  // namespace graft
