#include <torch/nn/modules/linear.h>

#include "models/src/model_type.hpp"

namespace graft {
namespace {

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

}  // namespace

ModelType lightgcn_model() {
  ModelInfo info = builtin_info("LightGCN, which spreads learned rows over the graph and reads no features", {});
  info.needs_learned_rows = true;
  return {"lightgcn", [](const ModelSpec& spec) { return std::make_shared<LightGcn>(spec); }, info};
}

}  // namespace graft
