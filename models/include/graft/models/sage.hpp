#pragma once

#include <torch/nn/modules/linear.h>

#include <graft/runtime/layer.hpp>

namespace graft {

/// Hamilton et al. (2017), as PyG's SAGEConv: activation(W_l mean over neighbours j of h_j + b + W_r h_i).
/// Another `reduce` takes the place of the mean. Takes [inputs, in] and returns [targets, out].
class SageLayer : public Layer {
 public:
  SageLayer(std::int64_t in, std::int64_t out, const Activation& activation = {}, Reduce reduce = Reduce::mean)
      : neighbours_(register_module("lin_l", torch::nn::Linear(in, out))),
        root_(register_module("lin_r", torch::nn::Linear(torch::nn::LinearOptions(in, out).bias(false)))),
        activation_(activation),
        reduce_(reduce) {}

  at::Tensor forward(const Block& block, const Rows& h) override {
    return block.propagate(h, reduce_, {neighbours_->weight, root_->weight, neighbours_->bias, activation_});
  }

 private:
  torch::nn::Linear neighbours_;
  torch::nn::Linear root_;
  Activation activation_;
  Reduce reduce_;
};

}  // namespace graft
