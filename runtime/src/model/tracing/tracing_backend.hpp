#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "datasets/src/data/dataset.hpp"
#include "runtime/src/model/running_backend.hpp"
#include "runtime/src/model/tracing/tensor_uses.hpp"
#include "runtime/src/model/tracing/tensor_work_meter.hpp"

namespace graft {

/// Takes a pass over a few rows of zeros, and notes what each call would cost and need on a real graph.
class TracingBackend final : public Backend {
 public:
  /// `form` is the one in which the model gets the features.
  TracingBackend(const DatasetInfo& info, FeatureNeeds::Form form, TensorUses& uses, TensorWorkMeter& meter);

  PreparedSchedule& schedule() override;
  const ExchangeContext& exchange() const override { return sample_.exchange(); }
  const Step& step(int index) override;
  void use_loops(int step, SelfLoops loops) override;
  void use_relations(int step) override;
  void use_edges(int step) override;
  void use_whole_targets(int step) override;
  at::Tensor dense_features() override;
  at::Tensor learned_rows() override;
  at::Tensor degrees() override;
  at::Tensor propagate(int step, const Rows& h, const Reduction& reduction, const Parameters& parameters,
                       const Epilogue& epilogue) override;
  at::Tensor propagate_by_relation(int step, const at::Tensor& h, const Reduction& reduction,
                                   const Parameters& parameters, const Epilogue& epilogue) override;
  at::Tensor transform(int step, const Rows& h, const Parameters& parameters, const Epilogue& epilogue) override;
  at::Tensor mean_over_vertices(int step, const at::Tensor& h, std::int64_t vertices) override;
  Statistics statistics(int step, const at::Tensor& h) override;
  at::Tensor normalize(int step, const at::Tensor& h, const Standardization& by, const Parameters& parameters,
                       const Epilogue& epilogue) override;
  at::Tensor fetch_sources(int step, const Rows& h, const at::Tensor& weight) override;
  at::Tensor on_edges(int step, EdgeOperation operation, Rule::Tensors inputs) override;
  at::Tensor drop_on_edges(int step, int relation, const at::Tensor& values, Epilogue dropout) override;
  at::Tensor edge_weights(int step) override;
  at::Tensor edge_features(int step) override;
  void note_work(int step, const TensorWork& work) override;
  void offer_embedding(const std::string& name, const Rows& h) override;

  bool uses_edge_weights() const { return uses_edge_weights_; }
  const std::set<int>& steps_with_edge_features() const { return steps_with_edge_features_; }
  bool uses_degrees() const { return uses_degrees_; }
  bool reads_dense_features() const { return reads_dense_features_; }
  const std::map<std::string, std::int64_t>& embedding_widths() const { return embedding_widths_; }

  /// The cost of the pass. Adds what it needs of the features to `needs`.
  Workload finish(FeatureNeeds& needs) const;
  /// Call it when the pass has ended.
  void add_metered_work();

 private:
  struct Call {
    OperationShape shape;
    Reduction reduction;
  };

  struct TracedStep {
    std::vector<Call> calls;
    std::vector<OperationShape> fetches;
    std::optional<SelfLoops> loops;
    StepWork work;  // of all but the calls
  };

  struct Result {
    at::Tensor rows;
    double density = 1;
    bool is_rectified = false;
  };

  OperationShape shape_of(const Rows& h, const Parameters& parameters, const Epilogue& epilogue) const;
  /// With the rows on one side of their products.
  static StepWork work_of(const TracedStep& step, bool sends_first);
  void add_step();
  /// Notes that all vertices' rows at the level of `h` are needed, and returns whether those are the step's inputs.
  bool read_all(int step, const at::Tensor& h);
  /// Notes a call, and returns zeros in the shape of its result.
  at::Tensor record(int step, const Call& call, const Rows& h, const Parameters& parameters, const Epilogue& epilogue);

  double feature_density_;
  std::int64_t edge_feature_width_;
  std::int64_t learned_width_;
  Index relations_;
  TensorUses* uses_;
  TensorWorkMeter* meter_;
  bool counts_own_work_ = false;  // as a model from Python does, which knows more of it than the meter
  FeatureStore features_;
  PreparedSchedule schedule_;
  RunningBackend sample_{schedule_, {}};  // runs what is not worth standing in for

  std::vector<TracedStep> steps_;
  std::optional<StepWork> lookup_;
  int complete_level_ = -1;
  std::vector<Result> results_;
  std::map<std::string, std::int64_t> embedding_widths_;
  std::set<int> steps_with_edge_features_;
  bool reads_dense_features_ = false;
  bool uses_edge_weights_ = false;
  bool uses_degrees_ = false;
};

}  // namespace graft
