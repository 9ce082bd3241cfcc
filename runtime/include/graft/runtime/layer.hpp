#pragma once

#include <ATen/core/Tensor.h>
#include <torch/nn/module.h>

#include <cstdint>
#include <functional>
#include <string>

/// The API for writing layers. A layer is its mathematics: it never sees a rank, and its result is the same on any
/// plan.
namespace graft {

struct Csr;
class PassState;

/// How a target t combines the rows of its neighbours s. Degrees count the edges into a vertex in the whole graph.
/// Under `symmetric` and the weighted ones, an edge counts with its weight w in the dataset, in the degrees too.
enum class Reduce : std::uint8_t {
  sum,
  mean,       // the sum divided by deg(t); zeros without neighbours
  symmetric,  // GCN's: adds the missing self loops, and weighs each edge by w / sqrt(deg(s) deg(t))
  weighted_sum,
  weighted_mean,
  normalized,  // as `symmetric`, but with the self loops as they are given: LightGCN's
  max,         // column by column; zeros without neighbours
};

enum class Loops : std::uint8_t {
  as_given,  // self loops are ordinary edges
  one_each,  // every vertex has exactly one, as in GAT
};

/// Dropout whose mask is a function of the seed, the epoch, this module's path in the model, the vertex and the column.
/// Register it in a layer or model, and pass it in an Activation. It does nothing in evaluation.
class Dropout : public torch::nn::Module {
 public:
  explicit Dropout(double probability);
  double probability() const { return probability_; }

 private:
  friend struct DropoutAccess;

  double probability_;
  std::string path_;  // in its model, which gives it masks of its own
  int use_ = 0;       // which of a pass's masks it has, from 1; 0: each call has the next
};

/// ReLU, then dropout; each is optional.
struct Activation {
  bool relu = false;
  const Dropout* dropout = nullptr;
};

/// What `propagate` does with the reduced rows, fused into it. Every member is optional:
///
///     activation(reduced * weight^T + targets(h) * root_weight^T + bias)
///
/// Weights are [out, in], as in torch::nn::Linear. Graft multiplies before it aggregates if that makes the rows
/// narrower, and else afterwards.
struct Transform {
  at::Tensor weight;
  at::Tensor root_weight;  // needs `weight`
  at::Tensor bias;
  Activation activation;
};

/// One float32 row for each vertex of a block. It converts from and to a tensor.
///
/// The dataset's features come as Rows because they need not be a tensor: while a model only hands them to a Block's
/// functions, sparse features stay sparse, and features that are only aggregated are not held at all.
class Rows {
 public:
  Rows(at::Tensor dense);
  operator at::Tensor() const;

  std::int64_t size() const { return size_; }
  std::int64_t width() const { return width_; }

 private:
  friend class PassState;
  friend struct RowsAccess;
  Rows() = default;

  std::int64_t size_ = 0;
  std::int64_t width_ = 0;
  at::Tensor values_;  // one for each entry of pattern_, if there is one
  const Csr* pattern_ = nullptr;
  PassState* features_of_ = nullptr;  // set if these are the dataset's features, or their sparse dropout
};

/// The edges of a block, for layers that compute on them. A tensor *of the edges* is float32 of shape [size(), width].
/// Their order differs between plans, so treat each row by itself. Valid during one forward pass.
///
/// Under train.fanout they are a sample, in which each edge stands for several: sums and means are unbiased, and a
/// softmax is scaled so that its sum, by `reduce` or `propagate`, is 1.
class EdgeSet {
 public:
  EdgeSet(PassState& pass, int step) : pass_(&pass), step_(step) {}

  std::int64_t size() const;

  /// Each edge's source row, wherever it is. `h` has the input rows.
  at::Tensor src(const Rows& h) const;
  /// Each edge's target row. `h` has the input rows or the target rows.
  at::Tensor dst(const Rows& h) const;
  /// The dataset's weights, in one column; 1 where it has none.
  at::Tensor weights() const;
  /// The dataset's edge features, in ModelSpec::edge_features columns. They must not be changed in place. Under
  /// Loops::one_each, a self loop has the mean of the other edges into its vertex, as in PyG's GAT.
  at::Tensor features() const;

  /// GATv2's scores, with no tensor of edges by width: for each head, attention . leaky_relu(src(sources) +
  /// dst(targets), slope). `attention` is [heads, width of a head].
  at::Tensor additive_scores(const Rows& sources, const Rows& targets, const at::Tensor& attention, double slope) const;

  /// The softmax of each column over the edges into each target.
  at::Tensor softmax(const at::Tensor& scores) const;
  /// Dropout with a mask that is a function of the edge's two ends.
  at::Tensor dropout(const at::Tensor& values, const Dropout& dropout) const;

  /// For each target, the sum, mean or max of its edges' rows.
  at::Tensor reduce(const at::Tensor& messages, Reduce reduce) const;
  /// For each target, activation(sum over its edges of weights[edge] * (h * weight^T)[source] + bias), with no tensor
  /// of edges by width. With k columns of weights, each weighs one of k equal slices of the row: a head. `transform`
  /// takes no root_weight.
  at::Tensor propagate(const Rows& h, const at::Tensor& weights, const Transform& transform = {}) const;

  /// For Block::edges_by_relation: each edge's row times the transpose of its relation's matrix in `weight`, which is
  /// [relations, out, in].
  at::Tensor linear(const at::Tensor& values, const at::Tensor& weight) const;

 private:
  friend class Block;
  friend class EdgeSetAccess;
  at::Tensor fetch(const Rows& h, const at::Tensor& weight) const;

  PassState* pass_;
  int step_;
  bool is_typed_ = false;
  int relation_ = -1;  // if it has only one's edges
};

/// Of each column of some rows.
struct Statistics {
  at::Tensor mean;
  at::Tensor variance;  // over `count`, and not one less
  at::Tensor count;     // of the rows, as one float32
};

/// What a message is made from: a row for each edge.
struct Edges {
  at::Tensor src;
  at::Tensor dst;
  at::Tensor weight;  // the dataset's, in one column
};

using EdgeFunction = std::function<at::Tensor(const Edges&)>;

/// One hop over the graph: input rows, targets, and the edges between them. The targets are the first of the inputs,
/// and are the inputs of the next block. A block is immutable, and valid during one forward pass.
///
/// Every rank must make the same calls in the same order, and the same ones in every pass of a kind.
class Block {
 public:
  Block(PassState& pass, int step) : pass_(&pass), step_(step) {}

  std::int64_t num_inputs() const;
  std::int64_t num_targets() const;
  /// The number of vertices in the whole graph, on all ranks.
  std::int64_t num_vertices() const;

  /// The targets' own rows of `h`, which has the input rows.
  at::Tensor targets(const Rows& h) const;

  /// For each target, reduces its neighbours' rows of `h` wherever they are, and applies `transform`. `h` has the input
  /// rows. A block that is reduced with `symmetric` takes no other reduction, since its self loops differ.
  at::Tensor propagate(const Rows& h, Reduce reduce, const Transform& transform = {}) const;

  /// For each target, the sum, mean or max of `message` over its edges. This builds tensors of edges by width.
  at::Tensor propagate(const Rows& h, Reduce reduce, const EdgeFunction& message) const;

  /// A block takes one rule for self loops: `symmetric` has `one_each`, and the other reductions `as_given`.
  EdgeSet edges(Loops loops = Loops::as_given) const;

  // The next three tell the relations of a typed graph apart. A block that takes one of them takes none of the three
  // above, for which two edges with the same ends are one. These edges have no weights and no features.

  /// activation(sum over relations r of reduce(the neighbours under r) * weight[r]^T + targets(h) * root_weight^T +
  /// bias), for a `transform` whose weight is [relations, out, in]. `reduce` is sum or mean.
  at::Tensor propagate_by_relation(const Rows& h, Reduce reduce, const Transform& transform) const;
  /// All edges. Their softmax, mean and max are over one relation's edges into a target, and what `reduce` and
  /// `propagate` give a target is the sum over its relations.
  EdgeSet edges_by_relation() const;
  /// One relation's edges. Each result has a row for every target, so many relations are quicker all at once.
  EdgeSet edges_of(int relation) const;

  /// activation(h * weight^T + bias), on the input rows or on the target rows. `bias` may be undefined.
  at::Tensor linear(const Rows& h, const at::Tensor& weight, const at::Tensor& bias,
                    const Activation& activation = {}) const;

  /// activation(h), on the input rows or on the target rows.
  Rows activate(const Rows& h, const Activation& activation) const;

  /// The mean row of `h` over all vertices of the graph, each once. `h` has the input rows or the target rows. Graft
  /// then computes this block and the earlier ones for every vertex, and not only for those that the loss needs. In a
  /// batch, the mean is over the vertices that the batch needs there.
  at::Tensor mean_over_vertices(const Rows& h) const;

  /// Those of the same vertices, without a gradient.
  Statistics statistics(const Rows& h) const;
  /// A batch norm in training: activation((h - mean) / sqrt(variance + epsilon) * weight + bias). The `statistics` must
  /// be those of `h`, whose gradient goes through them too.
  at::Tensor normalize(const Rows& h, const Statistics& statistics, const at::Tensor& weight, const at::Tensor& bias,
                       double epsilon, const Activation& activation = {}) const;

  /// Lets `predict.embeddings` ask for `h`, which has the input rows or the target rows.
  void offer_embedding(const std::string& name, const Rows& h) const;

 private:
  friend class EdgeSet;
  at::Tensor add_bias(const at::Tensor& h, const at::Tensor& bias, const Activation& activation) const;

  PassState* pass_;
  int step_;
};

/// Takes a block's input rows and returns its target rows.
class Layer : public torch::nn::Module {
 public:
  virtual at::Tensor forward(const Block& block, const Rows& h) = 0;
};

}  // namespace graft
