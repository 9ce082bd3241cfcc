#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <graft/core/error.hpp>
#include <graft/core/model_options.hpp>
#include <graft/runtime/layer.hpp>

namespace graft {

/// One forward pass over the graph.
class Pass {
 public:
  explicit Pass(PassState& state) : state_(&state) {}

  /// The input rows of block 0. They must not be changed in place. With learned rows, sparse features become dense.
  Rows features() const;
  /// Those without the learned rows; sparse ones stay sparse.
  Rows given_features() const;
  /// The last ModelSpec::embedding columns of those by themselves: the rows that are learned.
  at::Tensor learned_rows() const;
  /// Steps count from 0, and a model uses them without gaps.
  Block block(int step) const;

 private:
  friend class PassAccess;

  PassState* state_;
};

/// A model declares nothing about itself: Graft traces one pass for training and one for evaluation.
class Model : public torch::nn::Module {
 public:
  /// Returns a row of scores (logits, a regression's values or a link task's embeddings) for each target of the last
  /// block.
  virtual at::Tensor forward(const Pass& pass) = 0;
};

/// A type of vertex with columns of its own among the features. After them comes one that is 1 for its vertices.
struct TypeColumns {
  std::string name;
  std::int64_t first = 0;
  std::int64_t count = 0;
};

/// The dataset's sizes, and the keys under `model` in the configuration.
struct ModelSpec : ModelSettings {
  std::int64_t features = 0;
  std::int64_t embedding = 0;      // so many of the `features` are learned
  std::int64_t time_features = 0;  // and so many before those tell ages, under dated labels
  std::int64_t edge_features = 0;  // the width of EdgeSet::features
  std::int64_t classes = 0;        // the width of the scores
  std::int64_t pair_outputs =
      0;  // with labels of pairs: a decoder's scores for each; `classes` is then an embedding's width
  std::int64_t relations = 1;  // with the reverse ones
  bool by_relation = false;
  std::vector<TypeColumns> type_columns;  // empty if all vertices have the same columns
  Options options;
};

/// It may throw InputError for a spec that it cannot take.
using ModelFactory = std::function<std::shared_ptr<Model>(const ModelSpec&)>;

/// Makes `name` a value of `model.type`.
void register_model(const std::string& name, ModelFactory factory, ModelInfo info = {});
bool has_model(const std::string& name);

/// Scores pairs of vertices from their embeddings. It treats each pair by itself, and draws nothing at random. State
/// its formula once, in the first of these functions that can express it; Graft derives the others.
class Decoder : public torch::nn::Module {
 public:
  /// Returns a row for each pair, whose dot product with the target's embedding is the logit. That makes training and
  /// ranking much quicker. `sources` is [pairs, ModelSpec::classes], and `relations` has an int64 for each pair.
  virtual std::optional<at::Tensor> queries(const at::Tensor& sources, const at::Tensor& relations);
  /// Returns a logit for each pair, or for labelled pairs [pairs, ModelSpec::pair_outputs].
  virtual at::Tensor forward(const at::Tensor& sources, const at::Tensor& targets);
  virtual at::Tensor forward_by_relation(const at::Tensor& sources, const at::Tensor& targets,
                                         const at::Tensor& relations);
};

using DecoderFactory = std::function<std::shared_ptr<Decoder>(const ModelSpec&)>;

/// Makes `name` a value of `link.decoder`.
void register_decoder(const std::string& name, DecoderFactory factory);

}  // namespace graft
