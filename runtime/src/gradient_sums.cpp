#include "gradient_sums.hpp"

#include <c10/core/AutogradState.h>

namespace graft {

GradientSums::GradientSums(Job& job) : job_(&job) {
  if (job.plan().collectives.has_one_rank()) return;
  for (const at::Tensor& parameter : job.model().parameters()) {
    if (!parameter.requires_grad()) continue;
    hooks_.emplace_back(parameter, parameter.register_hook([this, index = hooks_.size()](const at::Tensor& gradient) {
      under_way_.emplace_back(hooks_[index].first, start_sum(job_->device(), job_->collectives(), gradient));
    }));
  }
}

GradientSums::~GradientSums() {
  for (const auto& [parameter, hook] : hooks_) parameter.remove_hook(hook);
}

void GradientSums::backward(const at::Tensor& output, const at::Tensor& gradient, TimeSpent& time) {
  job_->model().zero_grad();
  {
    const Timed timed(time, "backward");
    // A GPU's nodes would run on a thread of their own, and so perhaps in another order than on the other ranks.
    c10::AutogradState& state = c10::AutogradState::get_tls_state();
    const bool threaded = state.get_multithreading_enabled();
    state.set_multithreading_enabled(false);
    output.backward(gradient);
    state.set_multithreading_enabled(threaded);
  }
  const Timed timed(time, "wait for gradients", &TimeSpent::waiting_for_gradients);
  for (const auto& [parameter, sum] : std::exchange(under_way_, {})) parameter.mutable_grad() = sum();
}

Later<at::Tensor> start_sum(Device& device, Collectives& collectives, const at::Tensor& part) {
  const at::Tensor sum = part.detach().clone(at::MemoryFormat::Contiguous);
  const std::span values(sum.data_ptr<float>(), sum.numel());
  Gpu* const gpu = device.gpu();
  const std::shared_ptr<float> staged =
      gpu != nullptr && !collectives.takes_device_memory() ? gpu->pinned(sum.numel()) : nullptr;
  const auto owner = std::make_shared<std::pair<at::Tensor, std::shared_ptr<float>>>(sum, staged);
  Collectives::Gate gate;
  if (gpu != nullptr) {
    gpu->copies_await_kernels();
    if (staged) gpu->copy(staged.get(), values.data(), values.size_bytes());
    gate = [gpu](Transport::Callback start) { gpu->after_copies(std::move(start)); };
  }
  return [=, done = collectives.all_reduce({staged ? staged.get() : values.data(), values.size()}, owner, gate)] {
    done->wait();
    if (!staged) return owner->first;
    gpu->copy(values.data(), staged.get(), values.size_bytes());
    gpu->kernels_await_copies();
    gpu->after_copies([owner] {});
    return owner->first;
  };
}

}  // namespace graft
