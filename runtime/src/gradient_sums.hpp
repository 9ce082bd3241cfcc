#pragma once

#include <latch>
#include <memory>
#include <vector>

#include "job.hpp"

namespace graft {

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
  struct Sum {
    at::Tensor parameter;
    at::Tensor values;
    std::shared_ptr<std::latch> done;
  };

  Job* job_;
  std::vector<std::pair<at::Tensor, unsigned>> hooks_;
  std::vector<Sum> under_way_;
};

}  // namespace graft
