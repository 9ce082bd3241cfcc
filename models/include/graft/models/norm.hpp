#pragma once

#include <ATen/ops/layer_norm.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include <memory>

#include <graft/runtime/model.hpp>

namespace graft {

/// Batch norm over all vertices of the graph, or layer norm of each vertex, as PyG's BatchNorm and its LayerNorm with
/// mode="node", and with their names. Norm::none changes nothing. Takes a block's input rows or its target rows.
class Normalization : public torch::nn::Module {
 public:
  Normalization(Norm kind, std::int64_t width) : kind_(kind) {
    if (kind == Norm::none) return;
    Module* holder = kind == Norm::batch ? register_module("module", std::make_shared<Module>()).get() : this;
    weight_ = holder->register_parameter("weight", at::ones({width}));
    bias_ = holder->register_parameter("bias", at::zeros({width}));
    if (kind == Norm::layer) return;
    running_mean_ = holder->register_buffer("running_mean", at::zeros({width}));
    running_variance_ = holder->register_buffer("running_var", at::ones({width}));
    batches_ = holder->register_buffer("num_batches_tracked", at::zeros({}, at::kLong));
  }

  /// The `activation` follows the norm, where it can in the same pass over the rows.
  at::Tensor forward(const Block& block, const at::Tensor& h, const Activation& activation = {}) {
    if (kind_ == Norm::none) return block.activate(h, activation);
    if (kind_ == Norm::layer)
      return block.activate(at::layer_norm(h, {h.size(1)}, weight_, bias_, kEpsilon), activation);
    if (!is_training()) {
      const at::Tensor scale = weight_ * (running_variance_ + kEpsilon).rsqrt();
      return block.activate((h - running_mean_).mul_(scale).add_(bias_), activation);
    }
    const Statistics statistics = block.statistics(h);
    running_mean_.lerp_(statistics.mean, kMomentum);
    running_variance_.lerp_(statistics.variance * (statistics.count / (statistics.count - 1).clamp_min(1)), kMomentum);
    batches_.add_(1);
    return block.normalize(h, statistics, weight_, bias_, kEpsilon, activation);
  }

 private:
  static constexpr double kEpsilon = 1e-5;
  static constexpr double kMomentum = 0.1;

  Norm kind_;
  at::Tensor weight_;
  at::Tensor bias_;
  at::Tensor running_mean_;
  at::Tensor running_variance_;
  at::Tensor batches_;
};

/// For a bias just before batch norm. Its gradient is zero but for rounding, which depends on the plan, and which Adam
/// would scale up to full steps; this makes it exactly zero.
inline void cancel_gradient(const at::Tensor& bias) {
  bias.register_hook([](const at::Tensor& gradient) { return at::zeros_like(gradient); });
}

}  // namespace graft
