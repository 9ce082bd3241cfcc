#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include <graft/runtime/layer.hpp>

namespace graft {

/// One forward pass over the graph.
class Pass {
 public:
  explicit Pass(PassState& state) : state_(&state) {}

  /// The input rows of block 0. They must not be changed in place.
  Rows features() const;
  /// Steps count from 0, and a model uses them without gaps.
  Block block(int step) const;

 private:
  PassState* state_;
};

/// A model declares nothing about itself: Graft traces one pass for training and one for evaluation.
class Model : public torch::nn::Module {
 public:
  /// Returns a row of class scores for each target of the last block.
  virtual at::Tensor forward(const Pass& pass) = 0;
};

/// The dataset's sizes, and the keys under `model` in the configuration.
struct ModelSpec {
  std::int64_t features = 0;
  std::int64_t classes = 0;
  std::int64_t layers = 0;
  std::int64_t hidden = 0;
  double dropout = 0;
  double input_dropout = 0;
};

using ModelFactory = std::function<std::shared_ptr<Model>(const ModelSpec&)>;

/// Makes `name` a value of `model.type`.
void register_model(const std::string& name, ModelFactory factory);

}  // namespace graft
