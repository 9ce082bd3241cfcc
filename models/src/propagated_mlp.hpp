#pragma once

#include <ATen/ops/lerp.h>

#include <graft/models/norm.hpp>

#include "models/src/linear_layers.hpp"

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
      if (is_normed) rows = norms_[i]->forward(first, rows, between());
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

}  // namespace graft
