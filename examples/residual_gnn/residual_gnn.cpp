// The baselines of Platonov et al. (2023), "A critical look at the evaluation of GNNs under heterophily".
//   graft fetch tolokers --out . && residual_gnn train tolokers.yaml
#include <ATen/ops/gelu.h>
#include <torch/nn/modules/linear.h>

#include <graft/cli/command_line.hpp>
#include <graft/models/norm.hpp>

namespace {

/// h + dropout(W2 gelu(dropout(W1 aggregate(layer_norm(h))))). GraphSAGE's aggregate is the vertex beside the mean of
/// its neighbours, so its W1 has two halves.
class ResidualBlock : public graft::Layer {
 public:
  ResidualBlock(std::int64_t width, bool sage, double dropout)
      : sage_(sage),
        norm_(register_module("norm", std::make_shared<graft::Normalization>(graft::Norm::layer, width))),
        first_(register_module("first", torch::nn::Linear(sage ? 2 * width : width, width))),
        second_(register_module("second", torch::nn::Linear(width, width))),
        dropout_(register_module("dropout", std::make_shared<graft::Dropout>(dropout))) {}

  at::Tensor forward(const graft::Block& block, const graft::Rows& h) override {
    const graft::Activation drop{.dropout = dropout_.get()};
    const auto halves = first_->weight.chunk(sage_ ? 2 : 1, 1);
    const graft::Transform transform{halves.back(), sage_ ? halves.front() : at::Tensor(), first_->bias, drop};
    const at::Tensor hidden =
        block.propagate(norm_->forward(block, h), sage_ ? graft::Reduce::mean : graft::Reduce::symmetric, transform);
    return block.targets(h) + block.linear(at::gelu(hidden), second_->weight, second_->bias, drop);
  }

 private:
  bool sage_;
  std::shared_ptr<graft::Normalization> norm_;
  torch::nn::Linear first_;
  torch::nn::Linear second_;
  std::shared_ptr<graft::Dropout> dropout_;
};

class ResidualGnn : public graft::Model {
 public:
  explicit ResidualGnn(const graft::ModelSpec& spec)
      : input_(register_module("input", torch::nn::Linear(spec.features, spec.hidden))),
        output_(register_module("output", torch::nn::Linear(spec.hidden, spec.classes))),
        norm_(register_module("norm", std::make_shared<graft::Normalization>(graft::Norm::layer, spec.hidden))),
        dropout_(register_module("dropout", std::make_shared<graft::Dropout>(spec.dropout))) {
    const std::string aggregation = spec.options.text("aggregation", "gcn");
    if (aggregation != "gcn" && aggregation != "sage")
      throw graft::InputError("model.options.aggregation is '" + aggregation + "'; expected gcn or sage");
    for (std::int64_t i = 0; i < spec.layers; ++i)
      blocks_.push_back(
          register_module("block" + std::to_string(i),
                          std::make_shared<ResidualBlock>(spec.hidden, aggregation == "sage", spec.dropout)));
  }

  at::Tensor forward(const graft::Pass& pass) override {
    at::Tensor h =
        at::gelu(pass.block(0).linear(pass.features(), input_->weight, input_->bias, {.dropout = dropout_.get()}));
    int step = 0;
    for (const auto& layer : blocks_) h = layer->forward(pass.block(step++), h);
    const graft::Block last = pass.block(step - 1);
    return last.linear(norm_->forward(last, h), output_->weight, output_->bias);
  }

 private:
  torch::nn::Linear input_;
  torch::nn::Linear output_;
  std::shared_ptr<graft::Normalization> norm_;
  std::shared_ptr<graft::Dropout> dropout_;
  std::vector<std::shared_ptr<ResidualBlock>> blocks_;
};

}  // namespace

int main(int argc, char** argv) {
  graft::register_model("residual", [](const graft::ModelSpec& spec) { return std::make_shared<ResidualGnn>(spec); });
  return graft::run_command_line(argc, argv);
}
