#include <graft/models/builtin.hpp>

#include <string>
#include <vector>

#include <graft/models/gat.hpp>
#include <graft/models/gcn.hpp>
#include <graft/models/gin.hpp>
#include <graft/models/norm.hpp>
#include <graft/models/sage.hpp>
#include <graft/runtime/model.hpp>

namespace graft {
namespace {

/// A layer's place in a Stack.
struct Slot {
  std::int64_t in = 0;
  std::int64_t out = 0;
  bool last = false;
  Activation activation;
};

using LayerFactory = std::shared_ptr<Layer> (*)(const ModelSpec&, const Slot&);

/// Layers of one kind with a norm, ReLU and dropout between them, as PyG's BasicGNN, and with its names.
class Stack : public Model {
 public:
  Stack(const ModelSpec& spec, LayerFactory make_layer)
      : input_dropout_(register_module("input_dropout", std::make_shared<Dropout>(spec.input_dropout))),
        between_{.relu = true, .dropout = register_module("dropout", std::make_shared<Dropout>(spec.dropout)).get()},
        residual_(spec.residual) {
    if (residual_ && spec.layers < 3)
      throw InputError("model.residual links the layers between the first and the last; set model.layers to 3 or more");
    const auto convs = register_module("convs", std::make_shared<Module>());
    const auto norms = register_module("norms", std::make_shared<Module>());
    for (std::int64_t i = 0; i < spec.layers; ++i) {
      const bool last = i + 1 == spec.layers;
      const bool normed = !last && spec.norm != Norm::none;
      const Slot slot{i == 0 ? spec.features : spec.hidden, last ? spec.classes : spec.hidden, last,
                      last || normed ? Activation() : between_};
      layers_.push_back(convs->register_module(std::to_string(i), make_layer(spec, slot)));
      if (normed)
        norms_.push_back(
            norms->register_module(std::to_string(i), std::make_shared<Normalization>(spec.norm, spec.hidden)));
      for (const auto& parameter : layers_.back()->named_parameters()) {
        const bool feeds_the_norm =
            parameter.key().ends_with("bias") && parameter.key().find("norms") == std::string::npos;
        if (normed && spec.norm == Norm::batch && feeds_the_norm) cancel_gradient(parameter.value());
      }
    }
  }

  at::Tensor forward(const Pass& pass) override {
    Rows h = pass.block(0).activate(pass.features(), {.dropout = input_dropout_.get()});
    for (int step = 0; step < std::ssize(layers_); ++step) {
      const Block block = pass.block(step);
      at::Tensor out = layers_[step]->forward(block, h);
      if (step < std::ssize(norms_)) out = block.activate(norms_[step]->forward(block, out), between_);
      h = residual_ && step > 0 && step + 1 < std::ssize(layers_) ? out + block.targets(h) : out;
      block.offer_embedding(std::to_string(step + 1), h);
    }
    return h;
  }

 private:
  std::shared_ptr<Dropout> input_dropout_;
  Activation between_;
  bool residual_;
  std::vector<std::shared_ptr<Layer>> layers_;
  std::vector<std::shared_ptr<Normalization>> norms_;
};

template <class LayerType>
std::shared_ptr<Layer> make_plain(const ModelSpec& /*spec*/, const Slot& slot) {
  return std::make_shared<LayerType>(slot.in, slot.out, slot.activation);
}

std::shared_ptr<Layer> make_gat(const ModelSpec& spec, const Slot& slot) {
  if (!slot.last && slot.out % spec.heads != 0) {
    throw InputError("model.hidden is " + std::to_string(slot.out) + ", which " + std::to_string(spec.heads) +
                     " heads cannot share equally; make it a multiple of model.heads");
  }
  return std::make_shared<GatLayer>(slot.in, slot.last ? slot.out : slot.out / spec.heads,
                                    GatOptions{spec.heads, !slot.last, spec.dropout}, slot.activation);
}

std::shared_ptr<Layer> make_gin(const ModelSpec& spec, const Slot& slot) {
  return std::make_shared<GinLayer>(slot.in, slot.out, spec.norm, slot.activation);
}

void register_stack(const std::string& name, LayerFactory make_layer) {
  if (!has_model(name))
    register_model(name, [=](const ModelSpec& spec) { return std::make_shared<Stack>(spec, make_layer); });
}

}  // namespace

void register_builtin_models() {
  register_stack("gcn", make_plain<GcnLayer>);
  register_stack("sage", make_plain<SageLayer>);
  register_stack("gat", make_gat);
  register_stack("gin", make_gin);
}

}  // namespace graft
