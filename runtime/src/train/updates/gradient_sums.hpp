#pragma once

#include <deque>
#include <vector>

#include "runtime/src/job/prepared_rank.hpp"

namespace graft {

/// Sums each parameter's gradient over the ranks, starting as soon as autograd has it. The ends of some are *deferred*,
/// as the plan says: they travel last, so that the next forward pass can start without them. Others are
/// *streamed*: their sum starts before autograd has them.
///
/// All ranks must start the sums in one order, and LibTorch's own operations may give their gradients in another on
/// each device, or on a rank without rows. So those are *held* until a Block's function next gives one, and are then
/// started in the parameters' order. Where an island uses NCCL, all wait for the end of the backward pass and go in
/// *buckets*: a collective that waits on the GPU for a peer would block any call that synchronises it, and so the rows
/// that the peer is waiting for.
class GradientSums final : public GradientStream {
 public:
  /// `deferred_bytes` and `streamed_steps` are the plan's. The first is empty for a caller that needs all gradients
  /// when `backward` returns.
  GradientSums(PreparedRank& rank, std::vector<std::int64_t> deferred_bytes, std::span<const int> streamed_steps);
  GradientSums(const GradientSums&) = delete;
  GradientSums& operator=(const GradientSums&) = delete;
  ~GradientSums() override;

  /// Collective over the ranks that have work: differentiates, and makes the sums the parameters' gradients. A
  /// parameter with a deferred end has none until `complete`.
  void backward(const std::vector<at::Tensor>& outputs, const std::vector<at::Tensor>& gradients, TimeSpent& time);
  /// From now on these tensors stand for the model's trained parameters, in their order.
  void move_to(std::span<const at::Tensor> parameters);

  bool has_pending() const { return !pending_.empty(); }
  bool is_pending(const at::Tensor& parameter) const;
  /// Waits for the sum that the forward pass needs next. Its parameter is then the only one with a gradient.
  void complete_next(TimeSpent& time);

  bool wants(const at::Tensor& weight) const override;
  void take(const at::Tensor& weight, const at::Tensor& gradient, std::int64_t rows) override;

 private:
  /// One parameter's gradient on its way.
  struct Sum {
    at::Tensor own;                        // this rank's
    std::vector<Later<at::Tensor>> parts;  // consecutive, from the start
    std::int64_t started_values = 0;
    bool is_from_autograd = false;  // and not only streamed
  };

  struct Hooked {
    at::Tensor parameter;
    int step = 0;
    std::int64_t first_value = 0;  // among those of all parameters
    std::int64_t deferred_values = 0;
    bool is_streamed = false;
    bool is_held = false;  // when autograd has its gradient
    unsigned hook = 0;
    Sum sum;
  };

  void hook(Hooked& hooked);
  Later<at::Tensor> start(const at::Tensor& gradient, std::int64_t first_value) const;
  void start_up_to(Hooked& hooked, std::int64_t values) const;
  void on_gradient(Hooked& hooked, const at::Tensor& gradient);
  void start_held();
  void sum_in_buckets();
  static void stop_streaming(Hooked& hooked);
  static void complete(Hooked& hooked);

  PreparedRank* rank_;
  std::deque<Hooked> hooked_;
  std::deque<Hooked*> pending_;  // by step
  /// By value: what rounding to int8 has lost so far. It is null without that, and no checkpoint holds it.
  std::shared_ptr<std::vector<float>> residuals_;
};

}  // namespace graft
