#pragma once

#include <ATen/ops/eye.h>
#include <ATen/ops/lerp.h>
#include <torch/nn/init.h>

#include <cmath>

#include <graft/models/norm.hpp>

#include "models/src/linear_layers.hpp"

/// Models whose linear layers stand apart from their hops over the graph.
namespace graft {

/// PyG's MLP, with its names. With hops it is APPNP (Gasteiger et al. 2019), in which each hop makes
/// (1 - alpha) D^-1/2 (A + I) D^-1/2 H + alpha H_0 of the MLP's scores H_0.
class PropagatedMlp : public BuiltinModel {
 public:
  PropagatedMlp(const ModelSpec& spec, std::int64_t hops)
      : BuiltinModel(spec),
        hops_(hops),
        alpha_(spec.alpha),
        lins_(register_module("lins",
                              std::make_shared<LinearLayers>(spec.layers, spec.features, spec.hidden, spec.classes))) {
    const auto norms = register_module("norms", std::make_shared<Module>());
    for (std::int64_t i = 0; spec.norm != Norm::none && i + 1 < spec.layers; ++i) {
      norms_.push_back(
          norms->register_module(std::to_string(i), std::make_shared<Normalization>(spec.norm, spec.hidden)));
      if (spec.norm == Norm::batch) cancel_gradient(lins_->bias(i));
    }
  }

  at::Tensor forward(const Pass& pass) override {
    const Block first = pass.block(0);
    Rows rows = inputs(pass);
    for (std::int64_t i = 0; i < lins_->size(); ++i) {
      const bool is_normed = i < std::ssize(norms_);
      rows = lins_->forward(i, first, rows, is_normed || i + 1 == lins_->size() ? Activation() : between());
      if (hops_ == 0 && i == 0) rows = first.targets(rows);  // not before, so that sparse features stay sparse
      if (is_normed) rows = first.activate(norms_[i]->forward(first, rows), between());
      first.offer_embedding(std::to_string(i + 1), rows);
    }

    const at::Tensor initial = rows;
    at::Tensor h = initial;
    for (int step = 0; step < hops_; ++step) {
      const Block block = pass.block(step);
      h = at::lerp(block.propagate(h, Reduce::symmetric), initial.narrow(0, 0, block.num_targets()), alpha_);
    }
    return h;
  }

 private:
  std::int64_t hops_;
  double alpha_;
  std::shared_ptr<LinearLayers> lins_;
  std::vector<std::shared_ptr<Normalization>> norms_;
};

/// LightGCN (He et al. 2020): the mean of the learned rows and of each hop's D^-1/2 A D^-1/2 H. It reads no features.
/// If the task needs another width, a linear layer `lin` follows.
class LightGcn : public Model {
 public:
  explicit LightGcn(const ModelSpec& spec)
      : hops_(spec.layers),
        lin_(spec.classes == spec.embedding ? nullptr
                                            : register_module("lin", torch::nn::Linear(spec.embedding, spec.classes))) {
  }

  at::Tensor forward(const Pass& pass) override {
    at::Tensor h = pass.learned_rows();
    at::Tensor sum = h;
    for (int step = 0; step < hops_; ++step) {
      const Block block = pass.block(step);
      h = block.propagate(h, Reduce::normalized);
      sum = (sum.size(0) == h.size(0) ? sum : block.targets(sum)) + h;
      block.offer_embedding(std::to_string(step + 1), h);
    }
    const at::Tensor mean = sum / static_cast<double>(hops_ + 1);
    return lin_ ? pass.block(static_cast<int>(hops_) - 1).linear(mean, lin_->weight, lin_->bias) : mean;
  }

 private:
  std::int64_t hops_;
  std::shared_ptr<torch::nn::LinearImpl> lin_;
};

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

}  // namespace graft
