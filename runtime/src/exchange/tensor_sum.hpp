#pragma once

#include <ATen/core/Tensor.h>

#include "comm/src/collectives/collectives.hpp"
#include "runtime/src/device/device.hpp"

namespace graft {

/// Collective over the ranks that have work: starts to add up a float32 tensor of each. It waits for no GPU.
Later<at::Tensor> start_sum(Device& device, Collectives& collectives, const at::Tensor& part);

}  // namespace graft
