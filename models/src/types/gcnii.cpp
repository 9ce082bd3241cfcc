#include <ATen/ops/empty.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/lerp.h>
#include <torch/nn/init.h>

#include <cmath>

#include "models/src/linear_layers.hpp"
#include "models/src/model_type.hpp"

namespace graft {
namespace {

/// GCNII (Chen et al. 2020): PyG's GCN2Conv between two linear layers. With H_0 from the first of those and
/// beta = log(theta / l + 1), layer l makes ((1 - alpha) D^-1/2 (A + I) D^-1/2 H + alpha H_0) ((1 - beta) I + beta W).
class Gcnii : public BuiltinModel {
 public:
  explicit Gcnii(const ModelSpec& spec)
      : BuiltinModel(spec),
        alpha_(spec.alpha),
        theta_(spec.theta),
        lins_(register_module("lins", std::make_shared<LinearLayers>(2, spec.features, spec.hidden, spec.classes))) {
    const auto convs = register_module("convs", std::make_shared<Module>());
    for (std::int64_t i = 0; i < spec.layers; ++i) {
      weights_.push_back(
          convs->register_module(std::to_string(i), std::make_shared<Module>())
              ->register_parameter("weight1", torch::nn::init::xavier_uniform_(at::empty({spec.hidden, spec.hidden}))));
    }
  }

  at::Tensor forward(const Pass& pass) override {
    const at::Tensor initial = lins_->forward(0, pass.block(0), inputs(pass), {.relu = true});
    const at::Tensor identity = at::eye(initial.size(1), initial.options());
    Rows h = pass.block(0).activate(initial, {.dropout = between().dropout});
    int step = 0;
    for (const at::Tensor& weight : weights_) {
      const Block block = pass.block(step++);
      const at::Tensor mixed =
          at::lerp(block.propagate(h, Reduce::symmetric), initial.narrow(0, 0, block.num_targets()), alpha_);
      h = block.linear(mixed, at::lerp(identity, weight.t(), std::log1p(theta_ / step)).contiguous(), {}, between());
      block.offer_embedding(std::to_string(step), h);
    }
    return lins_->forward(1, pass.block(step - 1), h);
  }

 private:
  double alpha_;
  double theta_;
  std::shared_ptr<LinearLayers> lins_;
  std::vector<at::Tensor> weights_;
};

}  // namespace

ModelType gcnii_model() {
  return {"gcnii", [](const ModelSpec& spec) { return std::make_shared<Gcnii>(spec); },
          builtin_info("layers of `GCN2Conv` between two linear ones", {"alpha", "theta"})};
}

}  // namespace graft
