#include <ATen/ops/empty_like.h>
#include <ATen/ops/ones.h>

#include <graft/core/error.hpp>

#include "core/src/kernels/aggregate.hpp"
#include "runtime/src/model/arguments.hpp"
#include "runtime/src/model/pass_state.hpp"
#include "runtime/src/model/trace.hpp"

namespace graft {
namespace {

using Tensors = Rule::Tensors;
using SharedEdges = std::shared_ptr<const StepEdges>;

/// The rules of one step's edges on one device. Each holds the edges, which its other arguments are parts of.
struct Rules {
  Device* device;
  SharedEdges edges;

  at::Tensor gathered(std::span<const Index> rows, const at::Tensor& in) const {
    at::Tensor out = new_matrix(*device, std::ssize(rows), in.size(1));
    device->gather_rows(rows, matrix_of(in), matrix_of(out));
    return out;
  }

  at::Tensor summed(const Csr& rows, const at::Tensor& in) const {
    at::Tensor out = new_matrix(*device, rows.rows(), in.size(1));
    device->aggregate({&rows, matrix_of(in), matrix_of(out)});
    return out;
  }

  /// From the rows of sources, or of targets, to those of their edges; and the transpose of that.
  Rule spread(std::span<const Index> row_of_edge, const Csr& edges_of_row) const {
    return {[*this, row_of_edge](const Tensors& in) { return gathered(row_of_edge, in[0]); },
            [*this, rows = &edges_of_row](const at::Tensor& gradient, const Tensors&) {
              return Tensors{summed(*rows, gradient)};
            }};
  }

  Rule sum_by_target() const {
    return {[*this](const Tensors& in) { return summed(edges->index.edges_of_target, in[0]); },
            [*this](const at::Tensor& gradient, const Tensors&) {
              return Tensors{gathered(edges->index.target_of_edge, gradient)};
            }};
  }

  /// The maximum over each target's sources if `of_sources`, and else over its edges.
  Rule maximum(bool of_sources) const {
    const Csr* rows = of_sources ? &edges->index.sources_of_target : &edges->index.edges_of_target;
    return {[*this, rows](const Tensors& in) {
              at::Tensor out = new_matrix(*device, rows->rows(), in[0].size(1));
              device->maximum(*rows, matrix_of(in[0]), matrix_of(out));
              return out;
            },
            [*this, rows, of_sources](const at::Tensor& gradient, const Tensors& kept) {
              const at::Tensor result = at::empty_like(kept[0]);
              device->maximum_backward(*rows, of_sources ? edges->index.targets_of_source : edges->targets_of_edge(),
                                       matrix_of(kept[0]), matrix_of(kept[1]), matrix_of(gradient), matrix_of(result));
              return Tensors{result};
            },
            Rule::kBoth};
  }

  Rule softmax() const {
    return {[*this](const Tensors& in) {
              at::Tensor out = at::empty_like(in[0]);
              device->edge_softmax(edges->index, matrix_of(in[0]), matrix_of(out));
              return out;
            },
            [*this](const at::Tensor& gradient, const Tensors& kept) {
              const at::Tensor result = at::empty_like(gradient);
              device->edge_softmax_backward(edges->index, matrix_of(kept[0]), matrix_of(gradient), matrix_of(result));
              return Tensors{result};
            },
            Rule::kOutput};
  }

  /// Of the weights and the sources' rows.
  Rule weighted_sum() const {
    return {[*this](const Tensors& in) {
              at::Tensor out = new_matrix(*device, edges->index.sources_of_target.rows(), in[1].size(1));
              device->weighted_sum(edges->index, matrix_of(in[0]), matrix_of(in[1]), matrix_of(out));
              return out;
            },
            [*this](const at::Tensor& gradient, const Tensors& kept) {
              Tensors result{at::empty_like(kept[0]), at::empty_like(kept[1])};
              device->weighted_sum_backward(edges->index, matrix_of(kept[0]), matrix_of(kept[1]), matrix_of(gradient),
                                            matrix_of(result[0]), matrix_of(result[1]));
              return result;
            },
            Rule::kInputs};
  }

  at::Tensor apply(Rule rule, Tensors inputs) const {
    for (const at::Tensor& input : inputs) require_device(*device, input);
    return run_with_autograd(std::move(rule), std::move(inputs));
  }

  at::Tensor column_of(const std::vector<float>& structure) const {
    return tensor_of(*device, device->resident({structure.data(), std::ssize(structure), 1}));
  }
};

Rules rules_of(PassState& pass, int step) { return {&pass.device(), pass.edges(step)}; }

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
  PreparedStep* const hop = pass_->edges(step_)->fetch.get();
  const Operands operands{input_of(h, weight), {weight}, {}, pass_->context().stream};
  pass_->prepare(weight);
  if (hop != nullptr)
    return run(make_product_and_propagation(operands, {hop, Weighting::sum, pass_->wire()}), operands);
  if (!weight.defined()) return operands.input.values;
  if (Tracer* tracer = pass_->tracer()) return tracer->transform(step_, h, operands.parameters, {});
  return run(make_linear(pass_->device(), operands), operands);
}

at::Tensor EdgeSet::src(const Rows& h) const {
  const Rules rules = rules_of(*pass_, step_);
  const at::Tensor sources = fetch(h, {});
  note(*pass_, step_, sources, {.exchanged = 1, .streamed = 2, .stored = 2});
  return pass_->log().watch(rules.apply(
      rules.spread(rules.edges->index.sources_of_target.columns, rules.edges->index.edges_of_source), {sources}));
}

at::Tensor EdgeSet::dst(const Rows& h) const {
  const Rules rules = rules_of(*pass_, step_);
  require_rows(h, pass_->hop(step_).step(), step_, true);
  const at::Tensor targets = at::Tensor(h).narrow(0, 0, rules.edges->index.edges_of_target.rows());
  note(*pass_, step_, targets, {.streamed = 2, .stored = 1});
  return rules.apply(rules.spread(rules.edges->index.target_of_edge, rules.edges->index.edges_of_target), {targets});
}

at::Tensor EdgeSet::weights() const {
  if (Tracer* tracer = pass_->tracer()) tracer->note_edge_weights();
  const Rules rules = rules_of(*pass_, step_);
  return rules.edges->weights.empty() ? at::ones({size(), 1}, floats_on(*rules.device))
                                      : rules.column_of(rules.edges->weights).clone();
}

at::Tensor EdgeSet::softmax(const at::Tensor& scores) const {
  require_edge_rows(scores, size(), step_);
  note(*pass_, step_, scores, {.streamed = 6, .stored = 1});
  const Rules rules = rules_of(*pass_, step_);
  return rules.apply(rules.softmax(), {scores});
}

at::Tensor EdgeSet::dropout(const at::Tensor& values, const Dropout& dropout) const {
  require_edge_rows(values, size(), step_);
  Operands operands{dense_input(values), {}, pass_->epilogue_of({.dropout = &dropout})};
  if (!operands.epilogue.makes_zeros()) return values;
  operands.epilogue.ids = pass_->edges(step_)->keys;
  note(*pass_, step_, values, {.streamed = 4, .stored = 1});
  return run(make_activation(pass_->device(), operands), operands);
}

at::Tensor EdgeSet::reduce(const at::Tensor& messages, Reduce reduce) const {
  const Rules rules = rules_of(*pass_, step_);
  require_edge_rows(messages, size(), step_);
  note(*pass_, step_, messages, {.streamed = 4, .stored = 2});  // with the work that made them
  if (reduce == Reduce::max) return rules.apply(rules.maximum(false), {messages});
  if (reduce != Reduce::sum && reduce != Reduce::mean)
    throw ContractError("messages are reduced with sum, mean or max; multiply them by the edges' weights for the rest");
  const at::Tensor sums = rules.apply(rules.sum_by_target(), {messages});
  return reduce == Reduce::sum ? sums : sums / rules.column_of(rules.edges->divisors);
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
  const Rules rules = rules_of(*pass_, step_);
  const at::Tensor sums = pass_->log().watch(rules.apply(rules.weighted_sum(), {weights, sources}));
  return Block(*pass_, step_).add_bias(sums, transform.bias, transform.activation);
}

at::Tensor EdgeSet::maximum(const Rows& h) const {
  const at::Tensor sources = fetch(h, {});
  note(*pass_, step_, sources, {.exchanged = 1, .streamed = 1});
  const Rules rules = rules_of(*pass_, step_);
  return pass_->log().watch(rules.apply(rules.maximum(true), {sources}));
}

}  // namespace graft
