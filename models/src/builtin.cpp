#include <graft/models/builtin.hpp>

#include <string>
#include <vector>

#include <graft/models/gcn.hpp>
#include <graft/models/sage.hpp>
#include <graft/runtime/model.hpp>

namespace graft {
namespace {

/// Layers of one kind with ReLU and dropout between them, as PyG's BasicGNN, and with its names.
template <class LayerType>
class Stack : public Model {
 public:
  explicit Stack(const ModelSpec& spec)
      : input_dropout_(register_module("input_dropout", std::make_shared<Dropout>(spec.input_dropout))) {
    const auto dropout = register_module("dropout", std::make_shared<Dropout>(spec.dropout));
    const auto convs = register_module("convs", std::make_shared<torch::nn::Module>());
    for (std::int64_t i = 0; i < spec.layers; ++i) {
      const bool last = i + 1 == spec.layers;
      const auto layer =
          std::make_shared<LayerType>(i == 0 ? spec.features : spec.hidden, last ? spec.classes : spec.hidden,
                                      last ? Activation{} : Activation{.relu = true, .dropout = dropout.get()});
      layers_.push_back(convs->register_module(std::to_string(i), layer));
    }
  }

  at::Tensor forward(const Pass& pass) override {
    Rows h = pass.block(0).activate(pass.features(), {.dropout = input_dropout_.get()});
    for (int step = 0; const auto& layer : layers_) h = layer->forward(pass.block(step++), h);
    return h;
  }

 private:
  std::shared_ptr<Dropout> input_dropout_;
  std::vector<std::shared_ptr<Layer>> layers_;
};

}  // namespace

void register_builtin_models() {
  register_model("gcn", [](const ModelSpec& spec) { return std::make_shared<Stack<GcnLayer>>(spec); });
  register_model("sage", [](const ModelSpec& spec) { return std::make_shared<Stack<SageLayer>>(spec); });
}

}  // namespace graft
