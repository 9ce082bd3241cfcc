#pragma once

#include <torch/nn/modules/linear.h>

#include <memory>

#include <graft/models/norm.hpp>
#include <graft/runtime/layer.hpp>

namespace graft {

/// Xu et al. (2019), as PyG's GINConv in its class GIN: activation(MLP((1 + eps) h_i + sum over neighbours j of h_j)).
/// The MLP is linear, norm, ReLU, linear, and eps is a fixed 0. Takes [inputs, in] and returns [targets, out].
class GinLayer : public Layer {
 public:
  GinLayer(std::int64_t in, std::int64_t out, Norm norm = Norm::none, const Activation& activation = {})
      : first_(in, out),
        second_(out, out),
        norm_(std::make_shared<Normalization>(norm, out)),
        has_norm_(norm != Norm::none),
        epsilon_(register_buffer("eps", at::zeros({1}))),
        activation_(activation) {
    const auto mlp = register_module("nn", std::make_shared<Module>());
    const auto linears = mlp->register_module("lins", std::make_shared<Module>());
    linears->register_module("0", first_);
    linears->register_module("1", second_);
    mlp->register_module("norms", std::make_shared<Module>())->register_module("0", norm_);
    if (norm == Norm::batch) cancel_gradient(first_->bias);
  }

  at::Tensor forward(const Block& block, const Rows& h) override {
    Rows hidden = block.propagate(
        h, Reduce::sum, {first_->weight, first_->weight * (1 + epsilon_), first_->bias, {.relu = !has_norm_}});
    if (has_norm_) hidden = norm_->forward(block, hidden, {.relu = true});
    return block.linear(hidden, second_->weight, second_->bias, activation_);
  }

 private:
  torch::nn::Linear first_;
  torch::nn::Linear second_;
  std::shared_ptr<Normalization> norm_;
  bool has_norm_;
  at::Tensor epsilon_;
  Activation activation_;
};

}  // namespace graft
