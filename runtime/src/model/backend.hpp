#pragma once

#include <map>
#include <string>

#include <graft/runtime/layer.hpp>

#include "runtime/src/exchange/transfer.hpp"
#include "runtime/src/model/prepared_schedule.hpp"
#include "runtime/src/ops/edge_operations.hpp"
#include "runtime/src/ops/normalization.hpp"
#include "runtime/src/ops/operations.hpp"

namespace graft {

using Embeddings = std::map<std::string, at::Tensor>;

struct Reduction {
  Weighting weighting = Weighting::sum;
  bool is_of_features = false;  // of the dataset's own dense features, so that it is the same in every pass
};

/// What carries out the layer API's calls in one forward pass, once their arguments have been checked. One back end
/// runs them on the rank's rows, and another traces them. Each throws ContractError for a call that it cannot take.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual PreparedSchedule& schedule() = 0;
  virtual const ExchangeContext& exchange() const = 0;
  /// The step of a block that the model asks for.
  virtual const Step& step(int index) = 0;
  /// The model uses the step under this rule for self loops.
  virtual void use_loops(int step, SelfLoops loops) = 0;
  /// Or else it tells the step's relations apart.
  virtual void use_relations(int step) = 0;
  /// The model computes on the step's edges one by one.
  virtual void use_edges(int step) = 0;
  /// It reduces over them by itself, and so needs all of a target's edges on one rank.
  virtual void use_whole_targets(int step) = 0;

  /// The dataset's features as a tensor.
  virtual at::Tensor dense_features() = 0;
  /// Those of the first step's inputs, from their owners.
  virtual at::Tensor learned_rows() = 0;
  /// The rows of a DegreeTable for the first step's inputs.
  virtual at::Tensor degrees() = 0;

  virtual at::Tensor propagate(int step, const Rows& h, const Reduction& reduction, const Parameters& parameters,
                               const Epilogue& epilogue) = 0;
  /// As that, with the sum over the relations r of the reduced rows times weight[r]^T.
  virtual at::Tensor propagate_by_relation(int step, const at::Tensor& h, const Reduction& reduction,
                                           const Parameters& parameters, const Epilogue& epilogue) = 0;
  /// epilogue(h * weight^T + bias), on a step's inputs or targets. The weight and the bias are optional.
  virtual at::Tensor transform(int step, const Rows& h, const Parameters& parameters, const Epilogue& epilogue) = 0;
  virtual at::Tensor mean_over_vertices(int step, const at::Tensor& h, std::int64_t vertices) = 0;
  virtual Statistics statistics(int step, const at::Tensor& h) = 0;
  virtual at::Tensor normalize(int step, const at::Tensor& h, const Standardization& by, const Parameters& parameters,
                               const Epilogue& epilogue) = 0;

  /// The rows of all sources of the step's edges, times `weight` if there is one.
  virtual at::Tensor fetch_sources(int step, const Rows& h, const at::Tensor& weight) = 0;
  virtual at::Tensor on_edges(int step, EdgeOperation operation, Rule::Tensors inputs) = 0;
  virtual at::Tensor drop_on_edges(int step, int relation, const at::Tensor& values, Epilogue dropout) = 0;
  virtual at::Tensor edge_weights(int step) = 0;
  virtual at::Tensor edge_features(int step) = 0;

  /// The model has computed on tensors by itself.
  virtual void note_work(int step, const TensorWork& work) = 0;
  virtual void offer_embedding(const std::string& name, const Rows& h) = 0;
};

}  // namespace graft
