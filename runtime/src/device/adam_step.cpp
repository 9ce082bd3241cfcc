#include "runtime/src/device/adam_step.hpp"

#include <cmath>

#include "core/src/kernels/adam.hpp"
#include "runtime/src/device/tensors.hpp"

namespace graft {
namespace {

Matrix column_of(const at::Tensor& tensor) { return {tensor.data_ptr<float>(), tensor.numel(), 1}; }

AdamStep job_of(const at::Tensor& values, const at::Tensor& gradient, const AdamState& state, const AdamRates& rates,
                Matrix (*shape)(const at::Tensor&)) {
  constexpr double kMeanBeta = 0.9;
  constexpr double kSquareBeta = 0.999;
  return {.gradient = shape(gradient),
          .mean = shape(state.mean),
          .square = shape(state.square),
          .out = shape(values),
          .decay = static_cast<float>(rates.decays_values ? 1 - (rates.rate * rates.weight_decay) : 1),
          .weight_decay = static_cast<float>(rates.decays_values ? 0 : rates.weight_decay),
          .mean_rate = static_cast<float>(1 - kMeanBeta),
          .square_rate = static_cast<float>(1 - kSquareBeta),
          .step_size = static_cast<float>(rates.rate / (1 - std::pow(kMeanBeta, state.steps))),
          .square_correction = static_cast<float>(std::sqrt(1 - std::pow(kSquareBeta, state.steps))),
          .epsilon = 1e-8F};
}

}  // namespace

void adam_step(Gpu* gpu, const at::Tensor& parameter, const AdamState& state, const AdamRates& rates) {
  const at::Tensor values = parameter.detach();
  const at::Tensor gradient = parameter.grad().to(at::kFloat).contiguous();
  const at::Tensor updated = values.to(at::kFloat).contiguous();
  const AdamStep job = job_of(updated, gradient, state, rates, column_of);
  gpu != nullptr ? gpu->run(gpu::AdamStep{job}) : adam_step(job, {job.out.rows});
  if (!updated.is_same(values)) values.copy_(updated);
  values.unsafeGetTensorImpl()->bump_version();
}

void adam_step(Gpu* gpu, const at::Tensor& parameter, const SelectedRows& rows, const AdamState& state,
               const AdamRates& rates) {
  const at::Tensor values = parameter.detach();
  if (gpu == nullptr) {
    const at::Tensor positions = rows.positions.to(at::kInt);
    adam_step(job_of(values, rows.values.grad().contiguous(), state, rates,
                     [](const at::Tensor& all) { return matrix_of(all); }),
              {positions.numel(), positions.data_ptr<Index>()});
    return values.unsafeGetTensorImpl()->bump_version();
  }
  const AdamState of_rows{state.mean.index_select(0, rows.positions), state.square.index_select(0, rows.positions),
                          state.steps};
  adam_step(gpu, rows.values, of_rows, rates);
  values.index_copy_(0, rows.positions, rows.values.detach());
  state.mean.index_copy_(0, rows.positions, of_rows.mean);
  state.square.index_copy_(0, rows.positions, of_rows.square);
}

}  // namespace graft
