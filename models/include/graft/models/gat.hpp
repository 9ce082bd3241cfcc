#pragma once

#include <ATen/ops/cat.h>
#include <ATen/ops/leaky_relu.h>
#include <torch/nn/init.h>
#include <torch/nn/modules/linear.h>

#include <cmath>
#include <memory>

#include <graft/runtime/layer.hpp>

namespace graft {

struct GatOptions {
  std::int64_t heads = 1;
  bool concatenate = true;  // the heads lie side by side; otherwise they are averaged
  double dropout = 0;       // of the attention
};

/// Velickovic et al. (2018), as PyG's GATConv. For each head, with z = H W^T and one self loop on each vertex:
///
///     activation(sum over neighbours j of softmax_j(leaky_relu(a_src . z_j + a_dst . z_i)) z_j + b)
///
/// Takes [inputs, in] and returns [targets, heads * head_width], or [targets, head_width] for averaged heads.
class GatLayer : public Layer {
 public:
  GatLayer(std::int64_t in, std::int64_t head_width, const GatOptions& options = {}, const Activation& activation = {})
      : heads_(options.heads),
        averages_(!options.concatenate && options.heads > 1),
        lin_(register_module("lin", torch::nn::Linear(torch::nn::LinearOptions(in, heads_ * head_width).bias(false)))),
        source_(register_parameter("att_src", glorot(heads_, head_width))),
        target_(register_parameter("att_dst", glorot(heads_, head_width))),
        bias_(register_parameter("bias", at::zeros({averages_ ? head_width : heads_ * head_width}))),
        dropout_(register_module("dropout", std::make_shared<Dropout>(options.dropout))),
        activation_(activation) {
    torch::nn::init::xavier_uniform_(lin_->weight);
  }

  at::Tensor forward(const Block& block, const Rows& h) override {
    const EdgeSet edges = block.edges(Loops::one_each);
    const auto halves = block.linear(h, at::cat({fold(source_), fold(target_)}), {}).chunk(2, 1);
    const at::Tensor scores = at::leaky_relu(edges.src(halves[0]) + edges.dst(halves[1]), 0.2);
    const at::Tensor attention = edges.dropout(edges.softmax(scores), *dropout_);
    if (!averages_)
      return edges.propagate(h, attention, {.weight = lin_->weight, .bias = bias_, .activation = activation_});
    const at::Tensor by_head = edges.propagate(h, attention, {.weight = lin_->weight});
    return block.activate(by_head.view({block.num_targets(), heads_, bias_.size(0)}).mean(1) + bias_, activation_);
  }

 private:
  static at::Tensor glorot(std::int64_t heads, std::int64_t width) {
    const double bound = std::sqrt(6.0 / static_cast<double>(heads + width));
    return at::empty({1, heads, width}).uniform_(-bound, bound);
  }

  /// a . (W h) is (a W) . h, which needs no pass over z.
  at::Tensor fold(const at::Tensor& attention) const {
    return (lin_->weight.view({heads_, attention.size(2), -1}) * attention.view({heads_, -1, 1})).sum(1);
  }

  std::int64_t heads_;
  bool averages_;
  torch::nn::Linear lin_;
  at::Tensor source_;
  at::Tensor target_;
  at::Tensor bias_;
  std::shared_ptr<Dropout> dropout_;
  Activation activation_;
};

}  // namespace graft
