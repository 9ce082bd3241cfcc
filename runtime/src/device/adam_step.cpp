#include "runtime/src/device/adam_step.hpp"

#include <cmath>

namespace graft {
namespace {

void run_on_processor(const gpu::AdamStep& job) {
  constexpr std::int64_t kLeastParallelValues = 1 << 15;
#pragma omp parallel for simd if (parallel : job.out.rows > kLeastParallelValues)
  for (std::int64_t at = 0; at < job.out.rows; ++at) {
    const float gradient = job.gradient.data[at] + (job.weight_decay * job.out.data[at]);
    const float mean = job.mean.data[at] += job.mean_rate * (gradient - job.mean.data[at]);
    const float square = job.square.data[at] += job.square_rate * ((gradient * gradient) - job.square.data[at]);
    job.out.data[at] -= job.step_size * mean / ((std::sqrt(square) / job.square_correction) + job.epsilon);
  }
}

}  // namespace

void adam_step(Gpu* gpu, const at::Tensor& parameter, const AdamState& state, double rate, double weight_decay) {
  constexpr double kMeanBeta = 0.9;
  constexpr double kSquareBeta = 0.999;
  const auto column_of = [](const at::Tensor& tensor) { return Matrix{tensor.data_ptr<float>(), tensor.numel(), 1}; };
  const at::Tensor values = parameter.detach();
  const at::Tensor gradient = parameter.grad().to(at::kFloat).contiguous();
  const at::Tensor updated = values.to(at::kFloat).contiguous();
  const gpu::AdamStep job{.gradient = column_of(gradient),
                          .mean = column_of(state.mean),
                          .square = column_of(state.square),
                          .out = column_of(updated),
                          .weight_decay = static_cast<float>(weight_decay),
                          .mean_rate = static_cast<float>(1 - kMeanBeta),
                          .square_rate = static_cast<float>(1 - kSquareBeta),
                          .step_size = static_cast<float>(rate / (1 - std::pow(kMeanBeta, state.steps))),
                          .square_correction = static_cast<float>(std::sqrt(1 - std::pow(kSquareBeta, state.steps))),
                          .epsilon = 1e-8F};
  if (gpu != nullptr) {
    gpu->run(job);
  } else {
    run_on_processor(job);
  }

  if (!updated.is_same(values)) values.copy_(updated);
  values.unsafeGetTensorImpl()->bump_version();
}

}  // namespace graft
