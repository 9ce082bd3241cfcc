#include "runtime/src/train/gradient_sums.hpp"

#include <ATen/ops/cat.h>
#include <c10/core/AutogradState.h>

#include <algorithm>

namespace graft {

GradientSums::GradientSums(Job& job, std::vector<std::int64_t> deferred_bytes) : job_(&job) {
  if (job.plan().collectives.has_one_rank()) return;
  for (std::size_t index = 0; const at::Tensor& parameter : job.model().parameters()) {
    const int step = job.trace().first_steps.at(index++);
    if (!parameter.requires_grad()) continue;
    Hooked& hooked = hooked_.emplace_back(Hooked{.parameter = parameter, .step = step});
    hooked.is_streamed = std::ranges::count(job.plan().streamed_steps, step) > 0;
    hooked.hook =
        parameter.register_hook([this, &hooked](const at::Tensor& gradient) { on_gradient(hooked, gradient); });
    if (step == 0 || step >= count_of(deferred_bytes)) continue;
    hooked.deferred_values =
        std::clamp<std::int64_t>(deferred_bytes[step] / parameter.element_size(), 0, parameter.numel());
    deferred_bytes[step] -= hooked.deferred_values * parameter.element_size();
  }
}

GradientSums::~GradientSums() {
  for (const Hooked& hooked : hooked_) hooked.parameter.remove_hook(hooked.hook);
}

void GradientSums::start_up_to(Sum& sum, std::int64_t values) const {
  if (values <= sum.started_values) return;
  const at::Tensor part = sum.own.detach().flatten().slice(0, std::exchange(sum.started_values, values), values);
  sum.parts.push_back(start_sum(job_->device(), job_->collectives(), part));
}

bool GradientSums::wants(const at::Tensor& weight) const {
  return std::ranges::any_of(hooked_, [&](const Hooked& hooked) {
    return hooked.is_streamed && !hooked.sum.own.defined() && hooked.parameter.data_ptr() == weight.data_ptr() &&
           hooked.parameter.sizes() == weight.sizes();
  });
}

void GradientSums::take(const at::Tensor& weight, const at::Tensor& gradient, std::int64_t rows) {
  Hooked& hooked =
      *std::ranges::find(hooked_, weight.data_ptr(), [](const Hooked& one) { return one.parameter.data_ptr(); });
  if (!hooked.sum.own.defined()) hooked.sum.own = gradient;
  if (hooked.sum.own.is_same(gradient))
    start_up_to(hooked.sum, std::min(rows * gradient.size(1), gradient.numel() - hooked.deferred_values));
}

void GradientSums::on_gradient(Hooked& hooked, const at::Tensor& gradient) const {
  // Autograd makes a new tensor where it adds the gradients of several uses. What was streamed is then of no use.
  if (hooked.sum.own.defined() && !hooked.sum.own.is_same(gradient)) {
    hooked.is_streamed = false;
    for (const Later<at::Tensor>& part : hooked.sum.parts) part();
    hooked.sum = {};
  }
  hooked.sum.own = gradient;
  start_up_to(hooked.sum, gradient.numel() - hooked.deferred_values);
}

void GradientSums::complete(Hooked& hooked) {
  const Sum sum = std::exchange(hooked.sum, {});
  if (sum.parts.empty()) return;
  std::vector<at::Tensor> parts;
  parts.reserve(sum.parts.size());
  for (const Later<at::Tensor>& part : sum.parts) parts.push_back(part());
  hooked.parameter.mutable_grad() = (parts.size() == 1 ? parts.front() : at::cat(parts)).view(hooked.parameter.sizes());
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
  for (Hooked& hooked : hooked_) {
    if (hooked.deferred_values == 0 || !hooked.sum.own.defined()) {
      complete(hooked);
      continue;
    }
    for (Later<at::Tensor>& part : hooked.sum.parts) part = [arrived = part()] { return at::Tensor(arrived); };
    hooked.parameter.mutable_grad().reset();
    pending_.push_back(&hooked);
  }

  // Not before now, or they would share the links with the sums that are needed first.
  std::ranges::stable_sort(pending_, {}, &Hooked::step);
  for (Hooked* hooked : pending_) start_up_to(hooked->sum, hooked->parameter.numel());
}

bool GradientSums::is_pending(const at::Tensor& parameter) const {
  return std::ranges::any_of(pending_, [&](const Hooked* hooked) { return hooked->parameter.is_same(parameter); });
}

void GradientSums::complete_next(TimeSpent& time) {
  job_->model().zero_grad();
  const Timed timed(time, "wait for gradients", &TimeSpent::waiting_for_gradients);
  complete(*pending_.front());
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
