#pragma once

#include <map>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include <graft/runtime/model.hpp>

#include "core/src/kernels/activation.hpp"
#include "datasets/src/data/dataset.hpp"
#include "runtime/src/exchange/feature_store.hpp"
#include "runtime/src/exchange/prepared_step.hpp"
#include "runtime/src/exchange/step_edges.hpp"
#include "runtime/src/exchange/transfer.hpp"
#include "runtime/src/model/call_log.hpp"
#include "runtime/src/ops/gradient_stream.hpp"

namespace graft {

class Tracer;

/// A schedule, made ready to run pass after pass.
struct PreparedSchedule {
  PreparedSchedule(Schedule schedule, const Shard& shard, const FeatureStore& store, Device& where = cpu_device(),
                   std::int64_t chunk_bytes = kChunkBytes);

  /// This schedule's rows of a matrix that has one for each vertex of the shard.
  at::Tensor select(const float* values) const;

  Device* device;
  const FeatureStore* features;
  std::int64_t shard_rows;
  std::vector<Index> rows;    // positions in the shard
  std::vector<GlobalId> ids;  // of the rows
  at::Tensor owned;           // 1 or 0 for each row
  bool is_prefix;             // of the shard's rows
  Csr pattern;                // of the rows' features, if they are sparse
  at::Tensor sparse_values;
  std::vector<std::shared_ptr<PreparedStep>> hops;
  std::map<int, std::shared_ptr<const StepEdges>> edges;  // by step, from their first use
};

using Embeddings = std::map<std::string, at::Tensor>;

/// Runs before a Block's product reads the weight.
using WeightHook = std::function<void(const at::Tensor& weight)>;

struct PassContext {
  const DatasetInfo* info = nullptr;
  ExchangeContext wire;
  std::uint64_t key = 0;                             // the seed of the dropout masks
  const std::vector<std::string>* traced = nullptr;  // the calls to expect
  Tracer* tracer = nullptr;
  Embeddings* embeddings = nullptr;  // gets those that the model offers
  WeightHook before_use;
  GradientStream* stream = nullptr;
};

/// Everything that the public Pass, Block and EdgeSet stand for during one forward pass.
class PassState {
 public:
  PassState(Model& model, PreparedSchedule& program, const PassContext& context);

  /// Runs the model, and checks that it kept its contract.
  at::Tensor run();

  Rows features();
  /// The dense form of the features, or of their sparse dropout.
  at::Tensor densify(const Rows& features);
  /// Whether `h` is the dataset's own dense features, whose aggregation is constant.
  bool is_constant(const Rows& h) const;
  at::Tensor precomputed_aggregation(Weighting weighting) const;

  PreparedStep& hop(int step);
  std::shared_ptr<const StepEdges> edges(int step);
  /// Throws ContractError unless the step was planned with this rule for self loops.
  void require_loops(int step, SelfLoops loops);
  /// Each use of a Dropout in a pass has its own mask.
  Epilogue epilogue_of(const Activation& activation);
  /// Before a product reads `weight`, which may be undefined.
  void prepare(const at::Tensor& weight) const {
    if (context_.before_use && weight.defined()) context_.before_use(weight);
  }
  const PassContext& context() const { return context_; }
  const PreparedSchedule& program() const { return *schedule_; }
  const ExchangeContext& wire() const { return context_.wire; }
  Device& device() const { return *schedule_->device; }
  Tracer* tracer() const { return context_.tracer; }
  CallLog& log() { return log_; }

 private:
  Model* model_;
  PreparedSchedule* schedule_;
  PassContext context_;
  CallLog log_;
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
