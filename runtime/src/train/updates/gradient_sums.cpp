#include "runtime/src/train/updates/gradient_sums.hpp"

#include <ATen/ops/cat.h>
#include <c10/core/AutogradState.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>

#include "core/src/util/invariant.hpp"
#include "runtime/src/device/process_settings.hpp"
#include "runtime/src/exchange/tensor_sum.hpp"

namespace graft {

GradientSums::GradientSums(PreparedRank& rank, std::vector<std::int64_t> deferred_bytes,
                           std::span<const int> streamed_steps)
    : rank_(&rank) {
  if (rank.collectives().plan().has_one_rank()) return;
  std::int64_t values = 0;
  for (std::size_t index = 0; const at::Tensor& parameter : rank.model().parameters()) {
    const bool is_only_in_blocks = rank.trace().is_only_in_blocks.at(index);
    const int step = rank.trace().first_steps.at(index++);
    if (!parameter.requires_grad()) continue;
    Hooked& hooked = hooked_.emplace_back(Hooked{.parameter = parameter, .step = step, .first_value = values});
    values += parameter.numel();
    hooked.is_streamed = !rank.sums_in_buckets() && std::ranges::count(streamed_steps, step) > 0;
    hooked.is_held = rank.sums_in_buckets() || !is_only_in_blocks;
    hook(hooked);
    if (rank.sums_in_buckets() || step == 0 || step >= count_of(deferred_bytes)) continue;
    hooked.deferred_values =
        std::clamp<std::int64_t>(deferred_bytes[step] / parameter.element_size(), 0, parameter.numel());
    deferred_bytes[step] -= hooked.deferred_values * parameter.element_size();
  }
  if (rank.compression() == Compression::int8 && rank.collectives().plan().crosses_binding_link)
    residuals_ = std::make_shared<std::vector<float>>(values);
}

GradientSums::~GradientSums() {
  for (const Hooked& hooked : hooked_) hooked.parameter.remove_hook(hooked.hook);
}

void GradientSums::hook(Hooked& hooked) {
  hooked.hook =
      hooked.parameter.register_hook([this, &hooked](const at::Tensor& gradient) { on_gradient(hooked, gradient); });
}

void GradientSums::move_to(std::span<const at::Tensor> parameters) {
  for (std::size_t index = 0; Hooked& hooked : hooked_) {
    hooked.parameter.remove_hook(hooked.hook);
    hooked.parameter = parameters[index++];
    hook(hooked);
  }
}

Later<at::Tensor> GradientSums::start(const at::Tensor& gradient, std::int64_t first_value) const {
  const std::shared_ptr<float> residuals(residuals_, residuals_ ? residuals_->data() + first_value : nullptr);
  return start_gradient_sum(rank_->device(), rank_->collectives(), gradient, residuals);
}

void GradientSums::start_up_to(Hooked& hooked, std::int64_t values) const {
  Sum& sum = hooked.sum;
  if (values <= sum.started_values) return;
  const std::int64_t first = std::exchange(sum.started_values, values);
  sum.parts.push_back(start(sum.own.detach().flatten().slice(0, first, values), hooked.first_value + first));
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
    start_up_to(hooked, std::min(rows * gradient.size(1), gradient.numel() - hooked.deferred_values));
}

/// For when what was streamed turns out not to be the parameter's gradient.
void GradientSums::stop_streaming(Hooked& hooked) {
  hooked.is_streamed = false;
  for (const Later<at::Tensor>& part : hooked.sum.parts) part();
  hooked.sum = {};
}

void GradientSums::on_gradient(Hooked& hooked, const at::Tensor& gradient) {
  // Autograd makes a new tensor where it adds the gradients of several uses.
  if (hooked.sum.own.defined() && !hooked.sum.own.is_same(gradient)) stop_streaming(hooked);
  hooked.sum.is_from_autograd = true;
  hooked.sum.own = gradient;
  if (hooked.is_held) return;
  start_held();
  start_up_to(hooked, gradient.numel() - hooked.deferred_values);
}

void GradientSums::start_held() {
  for (Hooked& hooked : hooked_) {
    if (hooked.is_held && hooked.sum.is_from_autograd) start_up_to(hooked, hooked.parameter.numel());
  }
}

void GradientSums::sum_in_buckets() {
  constexpr std::int64_t kBucketValues = 8 << 20;
  std::vector<Sum*> bucket;
  std::int64_t started = 0;
  std::int64_t values = 0;
  const auto start_bucket = [&] {
    std::vector<at::Tensor> gradients;
    gradients.reserve(bucket.size());
    for (const Sum* sum : bucket) gradients.push_back(sum->own.detach().flatten());
    const auto total =
        std::make_shared<std::pair<Later<at::Tensor>, at::Tensor>>(start(at::cat(gradients), started), at::Tensor());
    for (std::int64_t first = 0; Sum* sum : std::exchange(bucket, {})) {
      sum->started_values = sum->own.numel();
      sum->parts.emplace_back([total, first, count = sum->started_values] {
        if (!total->second.defined()) total->second = total->first();
        return total->second.narrow(0, first, count);
      });
      first += sum->started_values;
    }
    started += std::exchange(values, 0);
  };

  for (Hooked& hooked : hooked_) {
    if (!hooked.sum.is_from_autograd) continue;
    bucket.push_back(&hooked.sum);
    values += hooked.parameter.numel();
    if (values >= kBucketValues) start_bucket();
  }
  if (!bucket.empty()) start_bucket();
}

void GradientSums::complete(Hooked& hooked) {
  const Sum sum = std::exchange(hooked.sum, {});
  if (sum.parts.empty()) return;
  std::vector<at::Tensor> parts;
  parts.reserve(sum.parts.size());
  for (const Later<at::Tensor>& part : sum.parts) parts.push_back(part());
  hooked.parameter.mutable_grad() = (parts.size() == 1 ? parts.front() : at::cat(parts)).view(hooked.parameter.sizes());
}

void GradientSums::backward(const std::vector<at::Tensor>& outputs, const std::vector<at::Tensor>& gradients,
                            TimeSpent& time) {
  assert_invariant(pending_.empty(), "deferred gradients are applied before the next backward pass");
  rank_->model().zero_grad();
  {
    const Timed timed(time, "backward");
    const PooledTensors pooled;
    // A GPU's nodes would run on a thread of their own, and so perhaps in another order than on the other ranks.
    c10::AutogradState& state = c10::AutogradState::get_tls_state();
    const auto restore = c10::make_scope_exit(
        [&state, threaded = state.get_multithreading_enabled()] { state.set_multithreading_enabled(threaded); });
    state.set_multithreading_enabled(false);
    torch::autograd::backward(outputs, gradients);
  }

  const Timed timed(time, "wait for gradients", &TimeSpent::waiting_for_gradients);
  if (rank_->sums_in_buckets()) sum_in_buckets();
  start_held();
  for (Hooked& hooked : hooked_) {
    if (hooked.sum.own.defined() && !hooked.sum.is_from_autograd) stop_streaming(hooked);  // the model detached it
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
  for (Hooked* hooked : pending_) start_up_to(*hooked, hooked->parameter.numel());
}

bool GradientSums::is_pending(const at::Tensor& parameter) const {
  return std::ranges::any_of(pending_, [&](const Hooked* hooked) { return hooked->parameter.is_same(parameter); });
}

void GradientSums::complete_next(TimeSpent& time) {
  assert_invariant(has_pending(), "a gradient is deferred");
  rank_->model().zero_grad();
  const Timed timed(time, "wait for gradients", &TimeSpent::waiting_for_gradients);
  complete(*pending_.front());
  pending_.pop_front();
}

}  // namespace graft
