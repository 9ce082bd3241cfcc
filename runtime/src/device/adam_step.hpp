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

struct AdamRates {
  double rate = 0;
  double weight_decay = 0;
  bool decays_values = false;  // as AdamW does
};

/// A copy of some rows of a matrix, which gets their gradient.
struct SelectedRows {
  at::Tensor positions;
  at::Tensor values;
};

/// PyTorch's Adam with its default betas and epsilon, in one pass over the values in place of eight. `gpu` is null for
/// the processor.
void adam_step(Gpu* gpu, const at::Tensor& parameter, const AdamState& state, const AdamRates& rates);
/// The same on some rows of a parameter and of its moments, as PyTorch's SparseAdam.
void adam_step(Gpu* gpu, const at::Tensor& parameter, const SelectedRows& rows, const AdamState& state,
               const AdamRates& rates);

}  // namespace graft
