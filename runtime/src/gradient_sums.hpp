#pragma once

#include <vector>

#include "job.hpp"

namespace graft {

/// Collective over the ranks that have work: starts to add up a float32 tensor of each. It waits for no GPU.
Later<at::Tensor> start_sum(Device& device, Collectives& collectives, const at::Tensor& part);

/// Sums each parameter's gradient over the ranks, starting as soon as autograd has it.
class GradientSums {
 public:
  explicit GradientSums(Job& job);
  GradientSums(const GradientSums&) = delete;
  GradientSums& operator=(const GradientSums&) = delete;
  ~GradientSums();

  /// Collective over the ranks that have work: differentiates, and makes the sums the parameters' gradients.
  void backward(const at::Tensor& output, const at::Tensor& gradient, TimeSpent& time);

 private:
  Job* job_;
  std::vector<std::pair<at::Tensor, unsigned>> hooks_;
  std::vector<std::pair<at::Tensor, Later<at::Tensor>>> under_way_;  // with their parameters
};

}  // namespace graft
