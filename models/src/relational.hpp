#pragma once

#include <torch/nn/init.h>

#include <graft/models/gat.hpp>
#include <graft/runtime/model.hpp>

/// Layers with weights for each relation of a typed graph.
namespace graft {

/// As PyG's glorot, which looks at the last two extents.
inline at::Tensor glorot(at::IntArrayRef shape) {
  const double bound = std::sqrt(6.0 / static_cast<double>(shape[shape.size() - 2] + shape.back()));
  return at::empty(shape).uniform_(-bound, bound);
}

/// Schlichtkrull et al. (2018), as PyG's RGCNConv:
///
///     activation(sum over relations r of (mean over r's neighbours j of h_j) W_r + h_i W_root + b)
///
/// With `bases`, each W_r is a mix of so many matrices.
class RgcnLayer : public Layer {
 public:
  RgcnLayer(std::int64_t in, std::int64_t out, std::int64_t relations, std::int64_t bases, const Activation& activation,
            Reduce reduce)
      : weight_(register_parameter("weight", glorot({bases > 0 ? bases : relations, in, out}))),
        mix_(bases > 0 ? register_parameter("comp", glorot({relations, bases})) : at::Tensor()),
        root_(register_parameter("root", glorot({in, out}))),
        bias_(register_parameter("bias", at::zeros({out}))),
        activation_(activation),
        reduce_(reduce) {}

  at::Tensor forward(const Block& block, const Rows& h) override {
    const at::Tensor weight =
        mix_.defined() ? mix_.matmul(weight_.flatten(1)).view({-1, root_.size(0), root_.size(1)}) : weight_;
    return block.propagate_by_relation(h, reduce_, {weight.transpose(1, 2), root_.t(), bias_, activation_});
  }

 private:
  at::Tensor weight_;
  at::Tensor mix_;
  at::Tensor root_;
  at::Tensor bias_;
  Activation activation_;
  Reduce reduce_;
};

/// GraphSAGE with a `lin_l` for each relation, whose results are added. One `lin_r` serves all.
class RelationalSageLayer : public Layer {
 public:
  RelationalSageLayer(std::int64_t in, std::int64_t out, std::int64_t relations, const Activation& activation,
                      Reduce reduce)
      : root_(register_module("lin_r", torch::nn::Linear(in, out))),
        weight_(register_parameter("lin_l", at::empty({relations, out, in}).uniform_(-1, 1) / std::sqrt(in))),
        activation_(activation),
        reduce_(reduce) {}

  at::Tensor forward(const Block& block, const Rows& h) override {
    return block.propagate_by_relation(h, reduce_, {weight_, root_->weight, root_->bias, activation_});
  }

 private:
  torch::nn::Linear root_;
  at::Tensor weight_;
  Activation activation_;
  Reduce reduce_;
};

/// The sum over the relations of PyG's GATConv without self loops, and `lin_r` of the target's own row in their place.
class RelationalGatLayer : public Layer {
 public:
  RelationalGatLayer(std::int64_t in, std::int64_t head_width, std::int64_t relations, const GatOptions& options,
                     const Activation& activation)
      : averages_(!options.concatenate),
        weight_(register_parameter("lin", glorot({relations, options.heads * head_width, in}))),
        source_(register_parameter("att_src", glorot({relations, options.heads, head_width}))),
        target_(register_parameter("att_dst", glorot({relations, options.heads, head_width}))),
        root_(register_module("lin_r", torch::nn::Linear(in, (averages_ ? 1 : options.heads) * head_width))),
        dropout_(register_module("dropout", std::make_shared<Dropout>(options.dropout))),
        activation_(activation) {}

  at::Tensor forward(const Block& block, const Rows& h) override {
    const EdgeSet edges = block.edges_by_relation();
    const at::Tensor sources = edges.src(h);
    const at::Tensor scores = edges.linear(sources, fold(source_)) + edges.linear(edges.dst(h), fold(target_));
    const at::Tensor attention = edges.dropout(edges.softmax(at::leaky_relu(scores, 0.2)), *dropout_);
    const at::Tensor messages = by_head(edges.linear(sources, weight_), 1) * attention.unsqueeze(2);
    const at::Tensor sums = edges.reduce(averages_ ? messages.mean(1) : messages.flatten(1), Reduce::sum);
    return block.activate(sums + block.linear(block.targets(h), root_->weight, root_->bias), activation_);
  }

 private:
  at::Tensor by_head(const at::Tensor& values, std::int64_t axis) const {
    return values.unflatten(axis, {source_.size(1), source_.size(2)});
  }
  /// a . (W h) is (a W) . h.
  at::Tensor fold(const at::Tensor& attention) const { return (by_head(weight_, 1) * attention.unsqueeze(3)).sum(2); }

  bool averages_;
  at::Tensor weight_;
  at::Tensor source_;
  at::Tensor target_;
  torch::nn::Linear root_;
  std::shared_ptr<Dropout> dropout_;
  Activation activation_;
};

/// Takes each type's own columns to rows of one width. The column that marks a type carries its bias. Learned rows
/// count for the types without columns, or for all if there are none such.
class TypeProjection : public torch::nn::Module {
 public:
  explicit TypeProjection(const ModelSpec& spec)
      : weight_(
            register_parameter("weight", at::empty({spec.hidden, spec.features - spec.embedding}).uniform_(-1, 1))) {
    const at::Tensor marks = at::zeros({1, weight_.size(1)});
    for (const TypeColumns& type : spec.type_columns) {
      weight_.detach().narrow(1, type.first, type.count + 1).div_(std::sqrt(type.count + 1));
      if (type.count == 0) marks.narrow(1, type.first, 1).fill_(1);
    }
    weight_.detach().narrow(1, weight_.size(1) - spec.time_features, spec.time_features).div_(4);
    if (spec.embedding == 0) return;
    learned_ = register_parameter("learned_weight", glorot({spec.hidden, spec.embedding}));
    if (marks.any().item<bool>()) marks_ = register_buffer("learns", marks);
  }

  at::Tensor forward(const Pass& pass, const Activation& before, const Activation& after) const {
    const Block block = pass.block(0);
    const Rows features = block.activate(pass.given_features(), before);
    if (!learned_.defined()) return block.linear(features, weight_, {}, after);

    at::Tensor rows = block.activate(pass.learned_rows(), before);
    if (marks_.defined()) rows = rows * block.linear(pass.given_features(), marks_, {});
    return block.activate(block.linear(features, weight_, {}) + block.linear(rows, learned_, {}), after);
  }

 private:
  at::Tensor weight_;
  at::Tensor learned_;
  at::Tensor marks_;
};

}  // namespace graft
