#pragma once

#include <vector>

#include <graft/datasets/dataset.hpp>
#include <graft/partition/workload.hpp>
#include <graft/runtime/model.hpp>

#include "feature_store.hpp"
#include "operations.hpp"

namespace graft {

constexpr SelfLoops loops_of(Weighting weighting) {
  return weighting == Weighting::symmetric ? SelfLoops::add : SelfLoops::keep;
}

/// Stands in for the operations during a pass over a few rows of zeros, and notes what each would cost.
class Tracer {
 public:
  /// Each block has one target fewer than inputs, so that a tensor's size tells which it is.
  static constexpr Index kRows = kMaxSteps + 1;

  explicit Tracer(const FeatureInfo& features) : features_(features) {}

  Step add_step();
  void note_dense_features() { reads_dense_features_ = true; }
  at::Tensor propagate(int step, const Rows& h, bool constant, Weighting weighting, const Parameters& parameters,
                       const Epilogue& epilogue);
  /// A product, or an activation alone, on a block's inputs or targets.
  at::Tensor transform(int step, const Rows& h, const Parameters& parameters, const Epilogue& epilogue);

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
  std::vector<std::vector<Call>> calls_;                  // by step
  std::vector<std::pair<at::Tensor, double>> densities_;  // of the results so far
  bool reads_dense_features_ = false;
};

struct Trace {
  std::vector<Workload> workloads;  // by Purpose
  FeatureNeeds needs;
};

/// Traces a training pass and an evaluation pass.
Trace trace_model(Model& model, const DatasetInfo& info);

}  // namespace graft
