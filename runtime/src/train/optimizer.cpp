#include "runtime/src/train/optimizer.hpp"

#include <ATen/ops/stack.h>
#include <torch/optim/adam.h>

#include <algorithm>
#include <cmath>

#include <graft/runtime/model.hpp>

#include "runtime/src/device/adam_step.hpp"
#include "runtime/src/device/tensors.hpp"
#include "runtime/src/train/learning_rate.hpp"

namespace graft {
namespace {

class Adam final : public Optimizer {
 public:
  Adam(const Model& model, const TrainOptions& options, Gpu* gpu)
      : options_(&options),
        gpu_(gpu),
        parameters_(model.parameters()),
        adam_(parameters_,
              torch::optim::AdamOptions(options.lr).weight_decay(decays_weights() ? 0 : options.weight_decay)) {}

  double rate(std::int64_t epoch) const override { return learning_rate(*options_, epoch); }
  void set_epoch(std::int64_t epoch) override { adam_.param_groups().front().options().set_lr(rate(epoch)); }
  void step() override {
    for (const at::Tensor& parameter : parameters_) {
      if (decays_weights() && parameter.grad().defined())
        parameter.detach().mul_(1 - (adam_.param_groups().front().options().get_lr() * options_->weight_decay));
    }
    if (gpu_ == nullptr) return static_cast<void>(adam_.step());
    for (const at::Tensor& parameter : parameters_) {
      if (parameter.grad().defined()) step_on_gpu(parameter);
    }
  }

  /// Once a second moment has overflowed, its parameter never moves again.
  bool is_finite() const override {
    return std::ranges::all_of(adam_.state(), [](const auto& entry) {
      return has_finite_values(dynamic_cast<const torch::optim::AdamParamState&>(*entry.second).exp_avg_sq());
    });
  }

  void save(TrainingState& state) const override {
    for (const at::Tensor& parameter : parameters_) {
      Moments& moments = state.moments.emplace_back();
      const auto found = adam_.state().find(parameter.unsafeGetTensorImpl());
      if (found == adam_.state().end()) continue;
      const auto& adam = dynamic_cast<const torch::optim::AdamParamState&>(*found->second);
      moments = {adam.step(), values_of(adam.exp_avg()), values_of(adam.exp_avg_sq())};
    }
  }

  void restore(const TrainingState& state) override {
    if (state.moments.size() != parameters_.size())
      throw InputError("the checkpoint is of a run with an optimizer of its own; resume with that optimizer");
    for (std::size_t index = 0; const at::Tensor& parameter : parameters_) {
      const Moments& moments = state.moments[index++];
      if (moments.steps == 0) continue;
      const auto like_parameter = [&](const std::vector<float>& values) {
        return at::tensor(values, parameter.options().requires_grad(false)).view(parameter.sizes());
      };
      auto adam = std::make_unique<torch::optim::AdamParamState>();
      adam->step(moments.steps).exp_avg(like_parameter(moments.mean)).exp_avg_sq(like_parameter(moments.square));
      adam_.state()[parameter.unsafeGetTensorImpl()] = std::move(adam);
    }
  }

 private:
  bool decays_weights() const { return options_->optimizer == OptimizerKind::adamw; }

  /// On LibTorch's state.
  void step_on_gpu(const at::Tensor& parameter) {
    const at::Tensor values = parameter.detach();
    auto& stored = adam_.state()[parameter.unsafeGetTensorImpl()];
    if (!stored) {
      auto fresh = std::make_unique<torch::optim::AdamParamState>();
      fresh->exp_avg(values.new_zeros(values.sizes())).exp_avg_sq(values.new_zeros(values.sizes()));
      stored = std::move(fresh);
    }
    auto& state = dynamic_cast<torch::optim::AdamParamState&>(*stored);
    state.step(state.step() + 1);

    const auto& options = dynamic_cast<const torch::optim::AdamOptions&>(adam_.param_groups().front().options());
    adam_step(gpu_, parameter, {state.exp_avg(), state.exp_avg_sq(), state.step()}, options.lr(),
              options.weight_decay());
  }

  const TrainOptions* options_;
  Gpu* gpu_;
  std::vector<at::Tensor> parameters_;
  torch::optim::Adam adam_;
};

}  // namespace

at::Tensor clip_gradients(const Model& model, double most, const at::Tensor& other_norm) {
  std::vector<at::Tensor> norms;
  if (other_norm.defined()) norms.push_back(other_norm);
  for (const at::Tensor& parameter : model.parameters()) {
    if (parameter.grad().defined()) norms.push_back(parameter.grad().norm());
  }
  if (norms.empty()) return {};
  at::Tensor factor = (most / (at::stack(norms).norm() + 1e-6)).clamp_max(1);
  for (const at::Tensor& parameter : model.parameters()) {
    if (parameter.grad().defined()) parameter.mutable_grad() = parameter.grad() * factor;
  }
  return factor;
}

std::unique_ptr<Optimizer> make_adam(const Model& model, const TrainOptions& options, const Device& device) {
  return std::make_unique<Adam>(model, options, device.gpu());
}

}  // namespace graft
