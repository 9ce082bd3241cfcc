#include <graft/core/error.hpp>

#include "runtime/src/model/arguments.hpp"
#include "runtime/src/model/pass_state.hpp"

namespace graft {
namespace {

EdgeOperations operations_of(const PassState& pass, int step) {
  return {pass.device(), pass.backend().schedule().edges(step)};
}

at::Tensor run_on_edges(const PassState& pass, int step, EdgeOperation (EdgeOperations::*operation)() const,
                        Rule::Tensors inputs) {
  return pass.backend().on_edges(step, (operations_of(pass, step).*operation)(), std::move(inputs));
}

}  // namespace

std::int64_t EdgeSet::size() const { return pass_->backend().schedule().edges(step_)->size(); }

at::Tensor EdgeSet::fetch(const Rows& h, const at::Tensor& weight) const {
  require_rows(h, pass_->step(step_), step_, false);
  pass_->log().add("reading the sources", step_, h, weight);
  return pass_->backend().fetch_sources(step_, h, weight);
}

at::Tensor EdgeSet::src(const Rows& h) const {
  return pass_->log().watch(run_on_edges(*pass_, step_, &EdgeOperations::gather_sources, {fetch(h, {})}));
}

at::Tensor EdgeSet::dst(const Rows& h) const {
  require_rows(h, pass_->step(step_), step_, true);
  return run_on_edges(*pass_, step_, &EdgeOperations::gather_targets,
                      {at::Tensor(h).narrow(0, 0, pass_->step(step_).targets)});
}

at::Tensor EdgeSet::weights() const { return pass_->backend().edge_weights(step_); }

at::Tensor EdgeSet::features() const { return pass_->backend().edge_features(step_); }

at::Tensor EdgeSet::softmax(const at::Tensor& scores) const {
  require_edge_rows(scores, size(), step_);
  return run_on_edges(*pass_, step_, &EdgeOperations::softmax, {scores});
}

at::Tensor EdgeSet::dropout(const at::Tensor& values, const Dropout& dropout) const {
  require_edge_rows(values, size(), step_);
  const Epilogue epilogue = pass_->epilogue_of({.dropout = &dropout});
  return epilogue.makes_zeros() ? pass_->backend().drop_on_edges(step_, values, epilogue) : values;
}

at::Tensor EdgeSet::reduce(const at::Tensor& messages, Reduce reduce) const {
  require_edge_rows(messages, size(), step_);
  if (reduce == Reduce::max) return run_on_edges(*pass_, step_, &EdgeOperations::maximum_of_messages, {messages});
  if (reduce != Reduce::sum && reduce != Reduce::mean)
    throw ContractError("messages are reduced with sum, mean or max; multiply them by the edges' weights for the rest");

  const at::Tensor sums = run_on_edges(*pass_, step_, &EdgeOperations::sum_messages, {messages});
  return reduce == Reduce::sum ? sums : sums / operations_of(*pass_, step_).column(&StepEdges::divisors);
}

at::Tensor EdgeSet::propagate(const Rows& h, const at::Tensor& weights, const Transform& transform) const {
  require_edge_rows(weights, size(), step_);
  if (transform.root_weight.defined())
    throw ContractError("EdgeSet::propagate takes no root_weight; add Block::linear of the targets");
  check_parameters({.weight = transform.weight, .bias = transform.bias}, h.width());

  const at::Tensor sources = fetch(h, transform.weight);
  if (sources.size(1) % weights.size(1) != 0)
    throw ContractError("the columns of the edges' weights do not divide the rows into equal heads");
  const at::Tensor sums =
      pass_->log().watch(run_on_edges(*pass_, step_, &EdgeOperations::weighted_sum, {weights, sources}));
  return Block(*pass_, step_).add_bias(sums, transform.bias, transform.activation);
}

at::Tensor EdgeSet::maximum(const Rows& h) const {
  return pass_->log().watch(run_on_edges(*pass_, step_, &EdgeOperations::maximum_of_sources, {fetch(h, {})}));
}

}  // namespace graft
