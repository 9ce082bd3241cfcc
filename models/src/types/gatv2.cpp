#include <ATen/ops/block_diag.h>
#include <ATen/ops/leaky_relu.h>

#include <graft/models/gat.hpp>
#include "models/src/stack.hpp"

namespace graft {
namespace {

/// Brody et al. (2022), as PyG's GATv2Conv. For each head, with l = W_l h + b_l, r = W_r h + b_r, the edges' features e
/// and one self loop on each vertex:
///
///     activation(sum over neighbours j of softmax_j(a . leaky_relu(l_j + r_i + W_e e_ji)) l_j + b)
class Gatv2Layer : public Layer {
 public:
  Gatv2Layer(std::int64_t in, std::int64_t head_width, std::int64_t edge_features, const GatOptions& options,
             const Activation& activation)
      : heads_(options.heads),
        head_width_(head_width),
        averages_(!options.concatenate),
        left_(register_module("lin_l", glorot_linear(in, true))),
        right_(register_module("lin_r", glorot_linear(in, true))),
        edge_(edge_features > 0 ? register_module("lin_edge", glorot_linear(edge_features, false)) : nullptr),
        attention_(register_parameter("att", at::empty({1, heads_, head_width}))),
        bias_(register_parameter("bias", at::zeros({averages_ ? head_width : heads_ * head_width}))),
        dropout_(register_module("dropout", std::make_shared<Dropout>(options.dropout))),
        activation_(activation) {
    torch::nn::init::xavier_uniform_(attention_.detach().squeeze(0));
  }

  at::Tensor forward(const Block& block, const Rows& h) override {
    const EdgeSet edges = block.edges(Loops::one_each);
    const at::Tensor left = block.linear(h, left_->weight, left_->bias);
    const at::Tensor right = block.linear(h, right_->weight, right_->bias);
    const at::Tensor attention = edges.dropout(edges.softmax(scores_of(edges, left, right)), *dropout_);
    if (!averages_) return edges.propagate(left, attention, {.bias = bias_, .activation = activation_});
    const at::Tensor by_head = edges.propagate(left, attention).view({block.num_targets(), heads_, head_width_});
    return block.activate(by_head.mean(1) + bias_, activation_);
  }

 private:
  at::Tensor scores_of(const EdgeSet& edges, const at::Tensor& left, const at::Tensor& right) const {
    constexpr double kSlope = 0.2;
    if (!edge_) return edges.additive_scores(left, right, attention_.squeeze(0), kSlope);
    // In place, since each tensor of the edges is many times as large as one of the vertices.
    const at::Tensor sources = edges.src(left);
    at::Tensor pairs = edges.dst(right).add_(sources).addmm_(edges.features(), edge_->weight.t());
    return at::leaky_relu_(pairs, kSlope).matmul(at::block_diag(attention_.unbind(1)).t());
  }

  torch::nn::Linear glorot_linear(std::int64_t in, bool has_bias) const {
    torch::nn::Linear linear(torch::nn::LinearOptions(in, heads_ * head_width_).bias(has_bias));
    torch::nn::init::xavier_uniform_(linear->weight);
    return linear;
  }

  std::int64_t heads_;
  std::int64_t head_width_;
  bool averages_;
  torch::nn::Linear left_;
  torch::nn::Linear right_;
  std::shared_ptr<torch::nn::LinearImpl> edge_;
  at::Tensor attention_;
  at::Tensor bias_;
  std::shared_ptr<Dropout> dropout_;
  Activation activation_;
};

std::shared_ptr<Layer> make_gatv2(const ModelSpec& spec, const Slot& slot) {
  return std::make_shared<Gatv2Layer>(slot.in, head_width(spec, slot), spec.edge_features,
                                      GatOptions{spec.heads, !slot.gives_scores, spec.dropout}, slot.activation);
}

}  // namespace

ModelType gatv2_model() {
  ModelType type =
      stack_of("gatv2", make_gatv2, "PyG's `GAT` with `v2=True`, which also reads the edges' features", {"heads"});
  type.info.reads_edge_features = true;
  return type;
}

}  // namespace graft
