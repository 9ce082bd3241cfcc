#pragma once

#include <ATen/core/Tensor.h>

#include "runtime/src/device/device.hpp"

namespace graft {

/// The moments are undefined until the first step.
struct AdamState {
  at::Tensor mean;
  at::Tensor square;
  std::int64_t steps = 0;  // with the one to make
};

/// PyTorch's Adam with its default betas and epsilon, in one pass over the values in place of eight. `gpu` is null for
/// the processor.
void adam_step(Gpu* gpu, const at::Tensor& parameter, const AdamState& state, double rate, double weight_decay);

}  // namespace graft
