// A layer and a model of your own, with the whole graft program around them:
//   mpirun -np 3 custom_layer train config.yaml
#include <torch/nn/modules/linear.h>

#include <graft/cli/command_line.hpp>
#include <graft/runtime/model.hpp>

namespace {

/// h_i + step * mean over neighbours j of sigmoid(W h_j) * (h_j - h_i)
struct GatedDiff : graft::Layer {
  GatedDiff(std::int64_t width, double step_size)
      : gate(register_module("gate", torch::nn::Linear(width, width))), step(step_size) {}

  at::Tensor forward(const graft::Block& block, const graft::Rows& h) override {
    const auto message = [&](const graft::Edges& e) { return gate(e.src).sigmoid() * (e.src - e.dst); };
    return block.targets(h) + (step * block.propagate(h, graft::Reduce::mean, message));
  }

  torch::nn::Linear gate;
  double step;
};

struct Diffusion : graft::Model {
  explicit Diffusion(const graft::ModelSpec& spec)
      : encode(register_module("encode", torch::nn::Linear(spec.features, spec.hidden))),
        decode(register_module("decode", torch::nn::Linear(spec.hidden, spec.classes))),
        dropout(register_module("dropout", std::make_shared<graft::Dropout>(spec.dropout))) {
    const double step = spec.options.number("step", 1.0);  // model.options.step
    for (std::int64_t i = 0; i < spec.layers; ++i)
      layers.push_back(register_module("layer" + std::to_string(i), std::make_shared<GatedDiff>(spec.hidden, step)));
  }

  at::Tensor forward(const graft::Pass& pass) override {
    at::Tensor h =
        pass.block(0).linear(pass.features(), encode->weight, encode->bias, {.relu = true, .dropout = dropout.get()});
    for (int step = 0; const auto& layer : layers) h = layer->forward(pass.block(step++), h);
    return decode(h);
  }

  torch::nn::Linear encode, decode;
  std::shared_ptr<graft::Dropout> dropout;
  std::vector<std::shared_ptr<GatedDiff>> layers;
};

}  // namespace

int main(int argc, char** argv) {
  graft::register_model("diffusion", [](const graft::ModelSpec& spec) { return std::make_shared<Diffusion>(spec); });
  return graft::run_command_line(argc, argv);
}
