#include <ATen/ops/empty_like.h>
#include <ATen/ops/ones.h>

#include <algorithm>

#include <graft/core/error.hpp>
#include <graft/core/kernels/aggregate.hpp>

#include "arguments.hpp"
#include "pass_state.hpp"
#include "trace.hpp"

namespace graft {
namespace {

using Tensors = Rule::Tensors;
using SharedEdges = std::shared_ptr<const StepEdges>;

at::Tensor gathered(std::span<const Index> rows, const at::Tensor& in) {
  at::Tensor out = new_matrix(std::ssize(rows), in.size(1));
  gather_rows(rows, matrix_of(in), matrix_of(out));
  return out;
}

at::Tensor summed(const Csr& rows, const at::Tensor& in) {
  at::Tensor out = new_matrix(rows.rows(), in.size(1));
  aggregate({&rows, matrix_of(in), matrix_of(out)});
  return out;
}

/// From the rows of sources, or of targets, to those of their edges; and the transpose of that. A rule holds `edges`,
/// which the other arguments are parts of.
Rule spread(const SharedEdges& edges, std::span<const Index> row_of_edge, const Csr& edges_of_row) {
  return {[=](const Tensors& in) { return gathered(row_of_edge, in[0]); },
          [edges, rows = &edges_of_row](const at::Tensor& gradient, const Tensors&) {
            return Tensors{summed(*rows, gradient)};
          }};
}

Rule sum_by_target(const SharedEdges& edges) {
  return {[=](const Tensors& in) { return summed(edges->index.edges_of_target, in[0]); },
          [=](const at::Tensor& gradient, const Tensors&) {
            return Tensors{gathered(edges->index.target_of_edge, gradient)};
          }};
}

/// The maximum over each target's sources if `of_sources`, and else over its edges.
Rule maximum_rule(const SharedEdges& edges, bool of_sources) {
  const Csr* rows = of_sources ? &edges->index.sources_of_target : &edges->index.edges_of_target;
  return {[=](const Tensors& in) {
            at::Tensor out = new_matrix(rows->rows(), in[0].size(1));
            maximum(*rows, matrix_of(in[0]), matrix_of(out));
            return out;
          },
          [=](const at::Tensor& gradient, const Tensors& kept) {
            const at::Tensor result = at::empty_like(kept[0]);
            const Csr target_of_edge = of_sources ? Csr() : transpose(*rows, edges->size());
            maximum_backward(*rows, of_sources ? edges->index.targets_of_source : target_of_edge, matrix_of(kept[0]),
                             matrix_of(kept[1]), matrix_of(gradient), matrix_of(result));
            return Tensors{result};
          },
          Rule::kBoth};
}

Rule softmax_rule(const SharedEdges& edges) {
  return {[=](const Tensors& in) {
            at::Tensor out = new_matrix(edges->size(), in[0].size(1));
            edge_softmax(edges->index, matrix_of(in[0]), matrix_of(out));
            return out;
          },
          [=](const at::Tensor& gradient, const Tensors& kept) {
            const at::Tensor result = new_matrix(edges->size(), gradient.size(1));
            edge_softmax_backward(edges->index, matrix_of(kept[0]), matrix_of(gradient), matrix_of(result));
            return Tensors{result};
          },
          Rule::kOutput};
}

/// Of the weights and the sources' rows.
Rule weighted_sum_rule(const SharedEdges& edges) {
  return {[=](const Tensors& in) {
            at::Tensor out = new_matrix(edges->index.sources_of_target.rows(), in[1].size(1));
            weighted_sum(edges->index, matrix_of(in[0]), matrix_of(in[1]), matrix_of(out));
            return out;
          },
          [=](const at::Tensor& gradient, const Tensors& kept) {
            Tensors result{new_matrix(edges->size(), kept[0].size(1)), new_matrix(kept[1].size(0), kept[1].size(1))};
            weighted_sum_backward(edges->index, matrix_of(kept[0]), matrix_of(kept[1]), matrix_of(gradient),
                                  matrix_of(result[0]), matrix_of(result[1]));
            return result;
          },
          Rule::kInputs};
}

/// Tells the tracer of work on `values`, in multiples of their width.
void note(const PassState& pass, int step, const at::Tensor& values, const Tracer::Effort& effort) {
  const auto width = static_cast<double>(values.size(1));
  if (Tracer* tracer = pass.tracer())
    tracer->note_edge_work(step, {width * effort.exchanged, width * effort.streamed, width * effort.stored}, values);
}

}  // namespace

std::int64_t EdgeSet::size() const { return pass_->edges(step_)->size(); }

/// The rows of all sources, times `weight` if there is one.
at::Tensor EdgeSet::fetch(const Rows& h, const at::Tensor& weight) const {
  require_rows(h, pass_->hop(step_).step(), step_, false);
  pass_->log().add("reading the sources", step_, h, weight);
  Hop* const hop = pass_->edges(step_)->fetch.get();
  const Operands operands{input_of(h, weight), {weight}};
  if (hop != nullptr)
    return run(make_product_and_propagation(operands, {hop, Weighting::sum, pass_->wire()}), operands);
  if (!weight.defined()) return operands.input.values;
  if (Tracer* tracer = pass_->tracer()) return tracer->transform(step_, h, operands.parameters, {});
  return run(make_linear(operands), operands);
}

at::Tensor EdgeSet::src(const Rows& h) const {
  const SharedEdges edges = pass_->edges(step_);
  const at::Tensor sources = fetch(h, {});
  note(*pass_, step_, sources, {.exchanged = 1, .streamed = 2, .stored = 2});
  return pass_->log().watch(run_with_autograd(
      spread(edges, edges->index.sources_of_target.columns, edges->index.edges_of_source), {sources}));
}

at::Tensor EdgeSet::dst(const Rows& h) const {
  const SharedEdges edges = pass_->edges(step_);
  require_rows(h, pass_->hop(step_).step(), step_, true);
  const at::Tensor targets = at::Tensor(h).narrow(0, 0, edges->index.edges_of_target.rows());
  note(*pass_, step_, targets, {.streamed = 2, .stored = 1});
  return run_with_autograd(spread(edges, edges->index.target_of_edge, edges->index.edges_of_target), {targets});
}

at::Tensor EdgeSet::weights() const {
  if (Tracer* tracer = pass_->tracer()) tracer->note_edge_weights();
  const std::vector<float>& given = pass_->edges(step_)->weights;
  at::Tensor column = at::ones({size(), 1}, at::kFloat);
  std::ranges::copy(given, column.data_ptr<float>());
  return column;
}

at::Tensor EdgeSet::softmax(const at::Tensor& scores) const {
  require_edge_rows(scores, size(), step_);
  note(*pass_, step_, scores, {.streamed = 6, .stored = 1});
  return run_with_autograd(softmax_rule(pass_->edges(step_)), {scores});
}

at::Tensor EdgeSet::dropout(const at::Tensor& values, const Dropout& dropout) const {
  require_edge_rows(values, size(), step_);
  Operands operands{dense_input(values), {}, pass_->epilogue_of({.dropout = &dropout})};
  if (!operands.epilogue.makes_zeros()) return values;
  operands.epilogue.ids = pass_->edges(step_)->keys;
  note(*pass_, step_, values, {.streamed = 4, .stored = 1});
  return run(make_activation(operands), operands);
}

at::Tensor EdgeSet::reduce(const at::Tensor& messages, Reduce reduce) const {
  const SharedEdges edges = pass_->edges(step_);
  require_edge_rows(messages, size(), step_);
  note(*pass_, step_, messages, {.streamed = 4, .stored = 2});  // with the work that made them
  if (reduce == Reduce::max) return run_with_autograd(maximum_rule(edges, false), {messages});
  if (reduce != Reduce::sum && reduce != Reduce::mean)
    throw ContractError("messages are reduced with sum, mean or max; multiply them by the edges' weights for the rest");
  at::Tensor sums = run_with_autograd(sum_by_target(edges), {messages});
  if (reduce == Reduce::sum) return sums;
  const at::Tensor degrees = new_matrix(sums.size(0), 1);
  for (Index target = 0; target < sums.size(0); ++target)
    degrees.data_ptr<float>()[target] = static_cast<float>(std::max(1, edges->index.edges_of_target.degree(target)));
  return sums / degrees;
}

at::Tensor EdgeSet::propagate(const Rows& h, const at::Tensor& weights, const Transform& transform) const {
  require_edge_rows(weights, size(), step_);
  if (transform.root_weight.defined())
    throw ContractError("EdgeSet::propagate takes no root_weight; add Block::linear of the targets");
  check_parameters({transform.weight, {}, transform.bias}, h.width());
  const at::Tensor sources = fetch(h, transform.weight);
  if (sources.size(1) % weights.size(1) != 0)
    throw ContractError("the columns of the edges' weights do not divide the rows into equal heads");
  note(*pass_, step_, sources, {.exchanged = 1});
  const at::Tensor sums =
      pass_->log().watch(run_with_autograd(weighted_sum_rule(pass_->edges(step_)), {weights, sources}));
  return Block(*pass_, step_).add_bias(sums, transform.bias, transform.activation);
}

at::Tensor EdgeSet::maximum(const Rows& h) const {
  const at::Tensor sources = fetch(h, {});
  note(*pass_, step_, sources, {.exchanged = 1, .streamed = 1});
  return pass_->log().watch(run_with_autograd(maximum_rule(pass_->edges(step_), true), {sources}));
}

}  // namespace graft
