#pragma once

#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include <graft/core/kernels/activation.hpp>
#include <graft/runtime/model.hpp>

#include "feature_store.hpp"
#include "hop.hpp"
#include "transfer.hpp"

namespace graft {

class Tracer;

/// A schedule, made ready to run pass after pass.
struct Program {
  Program(Schedule schedule, std::span<const GlobalId> shard_vertices, const FeatureStore& store);

  /// This schedule's rows of a matrix that has one for each vertex of the shard.
  at::Tensor select(float* values) const;

  const FeatureStore* features;
  std::vector<Index> rows;    // positions in the shard
  std::vector<GlobalId> ids;  // of the rows
  bool is_prefix;             // of the shard's rows
  Csr pattern;                // of the rows' features, if they are sparse
  at::Tensor sparse_values;
  std::vector<std::shared_ptr<Hop>> hops;
};

/// Everything that the public Pass and Block stand for during one forward pass.
class PassState {
 public:
  /// `key` is the seed of this pass's dropout masks.
  PassState(Model& model, Program& program, const Wire& wire, std::uint64_t key, Tracer* tracer = nullptr);

  /// Runs the model, and checks that it returns `classes` scores for each target of its last block.
  at::Tensor run(std::int64_t classes);

  Rows features();
  /// The dense form of the features, or of their sparse dropout.
  at::Tensor densify(const Rows& features);
  /// Whether `h` is the dataset's own dense features, whose aggregation is constant.
  bool is_constant(const Rows& h) const;
  at::Tensor kept_aggregation(Weighting weighting) const;

  Hop& hop(int step);
  /// Each use of a Dropout in a pass has its own mask.
  Epilogue epilogue_of(const Activation& activation);
  const Wire& wire() const { return wire_; }
  Tracer* tracer() const { return tracer_; }

 private:
  Model* model_;
  Program* program_;
  Wire wire_;
  Tracer* tracer_;
  std::unordered_map<const torch::nn::Module*, std::uint64_t> dropout_keys_;
  at::Tensor dense_features_;
};

/// The library's view of what Rows holds.
struct RowsAccess {
  static const Csr* pattern(const Rows& rows) { return rows.pattern_; }
  static const at::Tensor& stored(const Rows& rows) { return rows.values_; }
  static Rows with_values(Rows rows, at::Tensor values) {
    rows.values_ = std::move(values);
    return rows;
  }
};

}  // namespace graft
