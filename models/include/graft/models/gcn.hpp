#pragma once

#include <torch/nn/init.h>
#include <torch/nn/modules/linear.h>

#include <graft/runtime/layer.hpp>

namespace graft {

/// Kipf and Welling (2017), as PyG's GCNConv: activation(D^-1/2 (A + I) D^-1/2 H W^T + b).
/// Takes [inputs, in] and returns [targets, out].
class GcnLayer : public Layer {
 public:
  GcnLayer(std::int64_t in, std::int64_t out, const Activation& activation = {})
      : lin_(register_module("lin", torch::nn::Linear(torch::nn::LinearOptions(in, out).bias(false)))),
        bias_(register_parameter("bias", at::zeros({out}))),
        activation_(activation) {
    torch::nn::init::xavier_uniform_(lin_->weight);
  }

  at::Tensor forward(const Block& block, const Rows& h) override {
    return block.propagate(h, Reduce::symmetric, {.weight = lin_->weight, .bias = bias_, .activation = activation_});
  }

  /// The same, with h `skip_weight`^T + `skip_bias` added before the activation, in the same pass over the rows.
  at::Tensor forward_with_skip(const Block& block, const Rows& h, const at::Tensor& skip_weight,
                               const at::Tensor& skip_bias) {
    return block.propagate(h, Reduce::symmetric, {lin_->weight, skip_weight, bias_ + skip_bias, activation_});
  }

 private:
  torch::nn::Linear lin_;
  at::Tensor bias_;
  Activation activation_;
};

}  // namespace graft
