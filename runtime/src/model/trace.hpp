#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <graft/runtime/model.hpp>

#include "datasets/src/data/dataset.hpp"
#include "partition/src/plan/workload.hpp"
#include "runtime/src/exchange/feature_store.hpp"
#include "runtime/src/model/tensor_uses.hpp"
#include "runtime/src/ops/operations.hpp"

namespace graft {

constexpr SelfLoops loops_of(Weighting weighting) {
  return weighting == Weighting::symmetric ? SelfLoops::add : SelfLoops::keep;
}

/// Stands in for the operations during a pass over a few rows of zeros, and notes what each would cost.
class Tracer {
 public:
  /// Each block has one target fewer than inputs, so that a tensor's size tells which it is.
  static constexpr Index kRows = kMaxSteps + 1;

  /// Work that runs as it is while tracing, in float32 values for each edge or row.
  struct Effort {
    double exchanged = 0;  // the width of source rows that are brought from other ranks, and read for each edge
    double streamed = 0;
    double stored = 0;
  };

  Tracer(const FeatureInfo& features, TensorUses& uses) : features_(features), uses_(&uses) {}

  Step add_step();
  void note_dense_features() { reads_dense_features_ = true; }
  void note_edge_weights() { uses_edge_weights_ = true; }
  void note_loops(int step, SelfLoops loops);
  /// `input` tells whether the work is differentiated.
  void note_edge_work(int step, const Effort& effort, const at::Tensor& input);
  /// A statistic over all vertices of `h`, which has a block's inputs or targets.
  void note_statistic(int step, const at::Tensor& h);
  at::Tensor propagate(int step, const Rows& h, bool constant, Weighting weighting, const Parameters& parameters,
                       const Epilogue& epilogue);
  /// A product, or an activation alone, on a block's inputs or targets.
  at::Tensor transform(int step, const Rows& h, const Parameters& parameters, const Epilogue& epilogue);

  bool uses_edge_weights() const { return uses_edge_weights_; }
  bool reads_dense_features() const { return reads_dense_features_; }
  /// The cost of the pass. Adds what it needs of the features to `needs`.
  Workload finish(FeatureNeeds& needs) const;

 private:
  struct Call {
    bool propagates = false;
    bool on_inputs = false;
    bool constant = false;
    bool sparse = false;
    bool input_gradient = false;
    bool trains = false;
    Weighting weighting = Weighting::sum;
    double in = 0;  // widths
    double out = 0;
    int weights = 0;  // 0, 1, or 2 with a root weight
    double in_density = 1;
    double out_density = 1;
  };

  at::Tensor record(int step, Call call, const Rows& h, const Parameters& parameters, const Epilogue& epilogue);
  static void add_cost(const Call& call, StepWork& step);

  FeatureInfo features_;
  TensorUses* uses_;
  std::vector<std::vector<Call>> calls_;  // by step
  std::vector<std::optional<SelfLoops>> loops_;
  Workload noted_;                                        // all but the calls
  std::vector<std::pair<at::Tensor, double>> densities_;  // of the results so far
  bool reads_dense_features_ = false;
  bool uses_edge_weights_ = false;
};

struct Trace {
  std::vector<Workload> workloads;              // by Purpose
  std::vector<std::vector<std::string>> calls;  // by Purpose, as a CallLog has them
  FeatureNeeds needs;
  std::map<std::string, std::int64_t> embeddings;  // their widths, by name
  bool uses_edge_weights = false;
  /// By parameter: a step before which no pass reads it, and at which a Block's product does; 0 for all others.
  std::vector<int> first_steps;
};

/// Traces a training pass and an evaluation pass. They may change the model's buffers.
Trace trace_model(Model& model, const DatasetInfo& info);

}  // namespace graft
