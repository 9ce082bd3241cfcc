#include "runtime/src/train/optimizer.hpp"

#include <torch/optim/adam.h>

#include <algorithm>

#include <graft/runtime/model.hpp>

#include "runtime/src/device/tensors.hpp"
#include "runtime/src/train/learning_rate.hpp"

namespace graft {
namespace {

class Adam final : public Optimizer {
 public:
  Adam(const Model& model, const TrainOptions& options)
      : options_(&options),
        parameters_(model.parameters()),
        adam_(parameters_, torch::optim::AdamOptions(options.lr).weight_decay(options.weight_decay)) {}

  double rate(std::int64_t epoch) const override { return learning_rate(*options_, epoch); }
  void set_epoch(std::int64_t epoch) override { adam_.param_groups().front().options().set_lr(rate(epoch)); }
  void step() override { adam_.step(); }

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
  const TrainOptions* options_;
  std::vector<at::Tensor> parameters_;
  torch::optim::Adam adam_;
};

}  // namespace

std::unique_ptr<Optimizer> make_adam(const Model& model, const TrainOptions& options) {
  return std::make_unique<Adam>(model, options);
}

}  // namespace graft
