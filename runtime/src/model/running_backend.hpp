#pragma once

#include <functional>
#include <set>
#include <utility>

#include "runtime/src/model/backend.hpp"
#include "runtime/src/ops/propagation.hpp"

namespace graft {

/// How the caller of a pass takes part in it. Each member is optional.
struct PassHooks {
  Embeddings* embeddings = nullptr;                          // gets the rows for the names that it has
  std::function<void(const at::Tensor& weight)> before_use;  // runs before a product reads the weight
  GradientStream* stream = nullptr;
  at::Tensor learned_rows;  // of the vertices that the rank owns
};

/// Runs a pass on a rank's schedule, together with the other ranks. The pass must be as it was traced.
class RunningBackend final : public Backend {
 public:
  RunningBackend(PreparedSchedule& schedule, const ExchangeContext& exchange, PassHooks hooks = {})
      : schedule_(&schedule), exchange_(exchange), hooks_(std::move(hooks)) {}

  PreparedSchedule& schedule() override;
  const ExchangeContext& exchange() const override { return exchange_; }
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

 private:
  Device& device() const { return *schedule_->device; }
  /// Also tells the caller of the weights that are about to be read.
  Operands operands_of(Input input, const Parameters& parameters, const Epilogue& epilogue) const;
  at::Tensor precomputed_aggregation(Weighting weighting) const;
  /// Runs it with autograd.
  at::Tensor run(const OperationPtr& operation, const Operands& operands);
  Propagation propagation(int step, PreparedStep& prepared, Weighting weighting, const Input& input) const;

  PreparedSchedule* schedule_;
  ExchangeContext exchange_;
  PassHooks hooks_;
  /// The numbers of autograd's nodes that have formed results of ReLU. A result that is changed in place gets another.
  std::set<std::uint64_t> rectifiers_;
};

}  // namespace graft
