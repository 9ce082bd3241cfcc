#pragma once

#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include <graft/models/gcn.hpp>
#include <graft/models/norm.hpp>

#include "models/src/linear_layers.hpp"
#include "models/src/model_type.hpp"
#include "models/src/relational.hpp"

namespace graft {

/// A layer's place in a Stack.
struct Slot {
  std::int64_t in = 0;
  std::int64_t out = 0;
  bool gives_scores = false;
  Activation activation;
};

using LayerFactory = std::shared_ptr<Layer> (*)(const ModelSpec&, const Slot&);

/// Layers of one kind with a norm, ReLU and dropout between them, as PyG's BasicGNN, and with its names. Linear layers
/// may come before (`pre`), beside (`skips`) and after them (`post`, or PyG's `lin` for jumping knowledge). Types of
/// vertices with columns of their own start with a `projection`.
class Stack : public BuiltinModel {
 public:
  Stack(const ModelSpec& spec, LayerFactory make_layer)
      : BuiltinModel(spec),
        jk_(spec.jk),
        projection_(spec.type_columns.empty() ? nullptr
                                              : register_module("projection", std::make_shared<TypeProjection>(spec))),
        pre_(register_module("pre",
                             std::make_shared<LinearLayers>(spec.pre_layers, projection_ ? spec.hidden : spec.features,
                                                            spec.hidden, spec.hidden))),
        skips_(register_module("skips", std::make_shared<LinearLayers>())),
        convs_(register_module("convs", std::make_shared<Module>())),
        norms_(register_module("norms", std::make_shared<Module>())) {
    for (std::int64_t i = 0; i < spec.layers; ++i) add_stage(spec, make_layer);
    if (spec.residual && std::ranges::none_of(stages_, &Stage::is_residual))
      throw InputError("model.residual links the layers between the first and the last; set model.layers to 3 or more");

    const std::int64_t joined = spec.hidden * (jk_ == JumpingKnowledge::cat ? spec.layers : 1);
    post_ =
        register_module("post", std::make_shared<LinearLayers>(spec.post_layers, joined, spec.hidden, spec.classes));
    if (jk_ != JumpingKnowledge::none && spec.post_layers == 0)
      lin_ = register_module("lin", torch::nn::Linear(joined, spec.classes));
  }

  at::Tensor forward(const Pass& pass) override {
    Rows h = projection_ ? Rows(projection_->forward(pass, on_inputs(), between())) : inputs(pass);
    for (std::int64_t i = 0; i < pre_->size(); ++i) h = pre_->forward(i, pass.block(0), h, between());

    std::vector<at::Tensor> outputs;
    for (int step = 0; step < std::ssize(stages_); ++step) {
      h = run_stage(step, pass.block(step), h);
      pass.block(step).offer_embedding(std::to_string(step + 1), h);
      if (jk_ == JumpingKnowledge::cat || jk_ == JumpingKnowledge::max) outputs.push_back(h);
    }

    const Block last = pass.block(static_cast<int>(stages_.size()) - 1);
    for (at::Tensor& output : outputs) output = output.narrow(0, 0, last.num_targets());
    if (jk_ == JumpingKnowledge::cat) h = at::cat(outputs, 1);
    if (jk_ == JumpingKnowledge::max) h = std::get<0>(at::stack(outputs).max(0));
    for (std::int64_t i = 0; i < post_->size(); ++i)
      h = post_->forward(i, last, h, i + 1 < post_->size() ? between() : Activation());
    return lin_ ? last.linear(h, lin_->weight, lin_->bias) : at::Tensor(h);
  }

 private:
  struct Stage {
    std::shared_ptr<Layer> layer;
    std::shared_ptr<Normalization> norm;
    Activation late_activation;  // if something comes between it and the layer
    bool is_residual = false;
  };

  void add_stage(const ModelSpec& spec, LayerFactory make_layer) {
    const std::string name = std::to_string(stages_.size());
    const bool reads_features = stages_.empty() && spec.pre_layers == 0 && !projection_;
    const bool gives_scores =
        std::ssize(stages_) + 1 == spec.layers && spec.post_layers == 0 && jk_ == JumpingKnowledge::none;
    const bool is_normed = !gives_scores && spec.norm != Norm::none;
    Slot slot{reads_features ? spec.features : spec.hidden, gives_scores ? spec.classes : spec.hidden, gives_scores,
              gives_scores ? Activation() : between()};

    Stage& stage = stages_.emplace_back(Stage{.is_residual = spec.residual && !reads_features && !gives_scores});
    if (is_normed || spec.linear_residual) std::swap(slot.activation, stage.late_activation);
    stage.layer = convs_->register_module(name, make_layer(spec, slot));
    if (spec.linear_residual) skips_->add(slot.in, slot.out);
    if (is_normed) stage.norm = norms_->register_module(name, std::make_shared<Normalization>(spec.norm, spec.hidden));
    if (!is_normed || spec.norm != Norm::batch) return;

    // GATv2 has two more biases, which its attention reads.
    const auto parameters = stage.layer->named_parameters();
    for (const auto& parameter : parameters) {
      const std::string& key = parameter.key();
      if (key.ends_with("bias") && key.find("norms") == std::string::npos &&
          (key == "bias" || !parameters.contains("bias")))
        cancel_gradient(parameter.value());
    }
    if (spec.linear_residual) cancel_gradient(skips_->bias(skips_->size() - 1));
  }

  /// A linear residual link that is a part of its layer's operation runs while that layer's messages travel.
  at::Tensor run_layer(int step, const Block& block, const Rows& h) {
    Layer& layer = *stages_[step].layer;
    if (skips_->size() == 0) return layer.forward(block, h);
    if (auto* gcn = dynamic_cast<GcnLayer*>(&layer))
      return gcn->forward_with_skip(block, h, skips_->weight(step), skips_->bias(step));
    const at::Tensor out = layer.forward(block, h);
    return out + block.targets(skips_->forward(step, block, h));
  }

  at::Tensor run_stage(int step, const Block& block, const Rows& h) {
    const Stage& stage = stages_[step];
    at::Tensor out = run_layer(step, block, h);
    out = stage.norm ? stage.norm->forward(block, out, stage.late_activation)
                     : at::Tensor(block.activate(out, stage.late_activation));
    return stage.is_residual ? out + block.targets(h) : out;
  }

  JumpingKnowledge jk_;
  std::shared_ptr<TypeProjection> projection_;
  std::shared_ptr<LinearLayers> pre_;
  std::shared_ptr<LinearLayers> skips_;
  std::shared_ptr<Module> convs_;
  std::shared_ptr<Module> norms_;
  std::vector<Stage> stages_;
  std::shared_ptr<LinearLayers> post_;
  std::shared_ptr<torch::nn::LinearImpl> lin_;
};

/// A Stack of the layers of `make_layer`, which read these `keys`.
inline ModelType stack_of(std::string name, LayerFactory make_layer, std::string help, std::vector<std::string> keys) {
  keys.insert(keys.end(), {"norm", "residual", "linear_residual", "pre_layers", "post_layers", "jk"});
  return {std::move(name), [=](const ModelSpec& spec) { return std::make_shared<Stack>(spec, make_layer); },
          builtin_info(std::move(help), std::move(keys))};
}

/// The reduction that model.aggr names. Under model.recency, it uses the edges' weights.
inline Reduce reduce_of(const ModelSpec& spec, bool by_relation) {
  constexpr std::array kReductions{Reduce::mean, Reduce::max, Reduce::sum};  // by SageAggregation
  constexpr std::array kWeighted{Reduce::weighted_mean, Reduce::max, Reduce::weighted_sum};
  if (by_relation && spec.aggr == SageAggregation::max)
    throw InputError(
        "model.aggr is max, and each relation's neighbours are reduced with mean or sum; choose one of those");
  return (spec.recency > 0 ? kWeighted : kReductions).at(static_cast<int>(spec.aggr));
}

/// The channels of each of model.heads.
inline std::int64_t head_width(const ModelSpec& spec, const Slot& slot) {
  if (slot.gives_scores) return slot.out;
  if (slot.out % spec.heads == 0) return slot.out / spec.heads;
  throw InputError("model.hidden is " + std::to_string(slot.out) + ", which " + std::to_string(spec.heads) +
                   " heads cannot share equally; make it a multiple of model.heads");
}

}  // namespace graft
