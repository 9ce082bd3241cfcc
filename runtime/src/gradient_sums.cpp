#include "gradient_sums.hpp"

#include <ATen/ops/cat.h>
#include <c10/core/AutogradState.h>

#include <algorithm>

namespace graft {

GradientSums::GradientSums(Job& job) : job_(&job) {
  if (job.plan().collectives.has_one_rank()) return;
  std::vector<std::int64_t> bytes_left = job.plan().deferred_bytes;
  for (std::size_t index = 0; const at::Tensor& parameter : job.model().parameters()) {
    const int step = job.trace().first_steps.at(index++);
    if (!parameter.requires_grad()) continue;
    Hooked& hooked = hooked_.emplace_back(Hooked{parameter, step});
    hooked.hook = parameter.register_hook([this, &hooked](const at::Tensor& gradient) { start(hooked, gradient); });
    if (step == 0 || step >= count_of(bytes_left)) continue;
    hooked.deferred_values =
        std::clamp<std::int64_t>(bytes_left[step] / parameter.element_size(), 0, parameter.numel());
    bytes_left[step] -= hooked.deferred_values * parameter.element_size();
  }
}

GradientSums::~GradientSums() {
  for (const Hooked& hooked : hooked_) hooked.parameter.remove_hook(hooked.hook);
}

void GradientSums::start(const Hooked& hooked, const at::Tensor& gradient) {
  const at::Tensor values = gradient.detach().flatten();
  const std::int64_t head = values.numel() - hooked.deferred_values;
  Sum& sum = under_way_.emplace_back(Sum{&hooked, [values] { return values.narrow(0, 0, 0); }});
  if (head > 0) sum.head = start_sum(job_->device(), job_->collectives(), values.narrow(0, 0, head));
  if (hooked.deferred_values > 0) sum.own_end = values.narrow(0, head, hooked.deferred_values).clone();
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
  for (Sum& sum : std::exchange(under_way_, {})) {
    const at::Tensor& parameter = sum.of->parameter;
    const at::Tensor head = sum.head();
    parameter.mutable_grad() = sum.own_end.defined() ? at::Tensor() : head.view(parameter.sizes());
    sum.head = [head] { return head; };
    if (sum.own_end.defined()) pending_.push_back(std::move(sum));
  }
  // Not before now, or they would share the links with the sums that are needed first.
  std::ranges::stable_sort(pending_, {}, [](const Sum& sum) { return sum.of->step; });
  for (Sum& sum : pending_) sum.end = start_sum(job_->device(), job_->collectives(), sum.own_end);
}

bool GradientSums::is_pending(const at::Tensor& parameter) const {
  return std::ranges::any_of(pending_, [&](const Sum& sum) { return sum.of->parameter.is_same(parameter); });
}

void GradientSums::complete_next(TimeSpent& time) {
  job_->model().zero_grad();
  const Timed timed(time, "wait for gradients", &TimeSpent::waiting_for_gradients);
  const Sum& sum = pending_.front();
  sum.of->parameter.mutable_grad() = at::cat({sum.head(), sum.end()}).view(sum.of->parameter.sizes());
  pending_.pop_front();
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
