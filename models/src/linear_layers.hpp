#pragma once

#include <torch/nn/modules/linear.h>

#include <graft/runtime/model.hpp>

namespace graft {

/// A numbered list of linear layers, named as PyTorch's ModuleList names them.
class LinearLayers : public torch::nn::Module {
 public:
  LinearLayers() = default;

  /// So many layers from `in` to `out`, with `hidden` between them.
  LinearLayers(std::int64_t count, std::int64_t in, std::int64_t hidden, std::int64_t out) {
    for (std::int64_t i = 0; i < count; ++i) add(i == 0 ? in : hidden, i + 1 == count ? out : hidden);
  }

  void add(std::int64_t in, std::int64_t out) {
    layers_.emplace_back(register_module(std::to_string(size()), torch::nn::Linear(in, out)));
  }

  std::int64_t size() const { return std::ssize(layers_); }
  const at::Tensor& bias(std::int64_t layer) const { return layers_[layer]->bias; }
  const at::Tensor& weight(std::int64_t layer) const { return layers_[layer]->weight; }

  at::Tensor forward(std::int64_t layer, const Block& block, const Rows& h, const Activation& activation = {}) const {
    return block.linear(h, layers_[layer]->weight, layers_[layer]->bias, activation);
  }

 private:
  std::vector<torch::nn::Linear> layers_;
};

/// What the built-in models share: dropout on the features, and ReLU and dropout between layers.
class BuiltinModel : public Model {
 protected:
  explicit BuiltinModel(const ModelSpec& spec)
      : input_dropout_(register_module("input_dropout", std::make_shared<Dropout>(spec.input_dropout))),
        dropout_(register_module("dropout", std::make_shared<Dropout>(spec.dropout))) {}

  Activation on_inputs() const { return {.dropout = input_dropout_.get()}; }
  Rows inputs(const Pass& pass) const { return pass.block(0).activate(pass.features(), on_inputs()); }
  Activation between() const { return {.relu = true, .dropout = dropout_.get()}; }

 private:
  std::shared_ptr<Dropout> input_dropout_;
  std::shared_ptr<Dropout> dropout_;
};

}  // namespace graft
