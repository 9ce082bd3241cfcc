#pragma once

#include <deque>
#include <vector>

#include "job.hpp"

namespace graft {

/// Collective over the ranks that have work: starts to add up a float32 tensor of each. It waits for no GPU.
Later<at::Tensor> start_sum(Device& device, Collectives& collectives, const at::Tensor& part);

/// Sums each parameter's gradient over the ranks, starting as soon as autograd has it. The ends of some are *deferred*,
/// as the plan says: they travel last, so that the next forward pass can start without them.
class GradientSums {
 public:
  explicit GradientSums(Job& job);
  GradientSums(const GradientSums&) = delete;
  GradientSums& operator=(const GradientSums&) = delete;
  ~GradientSums();

  /// Collective over the ranks that have work: differentiates, and makes the sums the parameters' gradients. A
  /// parameter with a deferred end has none until `complete`.
  void backward(const at::Tensor& output, const at::Tensor& gradient, TimeSpent& time);

  bool has_pending() const { return !pending_.empty(); }
  bool is_pending(const at::Tensor& parameter) const;
  /// Waits for the sum that the forward pass needs next. Its parameter is then the only one with a gradient.
  void complete_next(TimeSpent& time);

 private:
  struct Hooked {
    at::Tensor parameter;
    int step = 0;
    std::int64_t deferred_values = 0;
    unsigned hook = 0;
  };

  struct Sum {
    const Hooked* of = nullptr;
    Later<at::Tensor> head;
    at::Tensor own_end;
    Later<at::Tensor> end;
  };

  void start(const Hooked& hooked, const at::Tensor& gradient);

  Job* job_;
  std::deque<Hooked> hooked_;
  std::vector<Sum> under_way_;
  std::deque<Sum> pending_;  // by step
};

}  // namespace graft
