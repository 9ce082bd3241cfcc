#include <spdlog/fmt/fmt.h>

#include <graft/core/error.hpp>
#include <graft/runtime/model.hpp>

#include "runtime/src/model/arguments.hpp"
#include "runtime/src/model/pass_state.hpp"
#include "runtime/src/model/trace.hpp"
#include "runtime/src/train/gradient_sums.hpp"

namespace graft {

namespace {

at::Tensor run_propagation(PassState& pass, int step, const Rows& h, Weighting weighting, const Parameters& parameters,
                           const Epilogue& epilogue) {
  pass.prepare(parameters.weight);
  pass.prepare(parameters.root_weight);
  PreparedStep& hop = pass.hop(step);
  if (!hop.step().precomputed) {
    const Operands operands{input_of(h, parameters.weight), parameters, epilogue, pass.context().stream};
    return run(make_propagation(operands, {&hop, weighting, pass.wire()}), operands);
  }
  const Operands operands{dense_input(pass.precomputed_aggregation(weighting).narrow(0, 0, hop.step().targets)),
                          parameters, epilogue, pass.context().stream};
  if (!parameters.weight.defined()) return run(make_activation(pass.device(), operands), operands);
  return run(make_linear(pass.device(), operands, parameters.root_weight.defined() ? at::Tensor(h) : at::Tensor()),
             operands);
}

at::Tensor run_activation(PassState& pass, int step, const Rows& h, const at::Tensor& bias, const Epilogue& epilogue) {
  const Operands operands{dense_input(h), {.bias = bias}, epilogue};
  if (Tracer* tracer = pass.tracer()) return tracer->transform(step, h, operands.parameters, epilogue);
  return run(make_activation(pass.device(), operands), operands);
}

at::Tensor sum_over_ranks(const ExchangeContext& wire, const at::Tensor& part) {
  if (wire.collectives == nullptr || wire.collectives->plan().has_one_rank()) return part.clone();
  const Timed timed(*wire.time, "wait for a statistic", &TimeSpent::waiting_for_rows);
  return start_sum(*wire.device, *wire.collectives, part)();
}

}  // namespace

Dropout::Dropout(double probability) : probability_(probability) {
  if (probability >= 0 && static_cast<float>(probability) < 1) return;
  throw ContractError(fmt::format("the dropout probability {} is outside [0, 1)", probability));
}

Rows::Rows(at::Tensor dense) : values_(std::move(dense)) {
  if (!values_.defined() || values_.dim() != 2 || values_.scalar_type() != at::kFloat) {
    throw ContractError("rows must be a float32 tensor of shape [vertices, width]");
  }
  size_ = values_.size(0);
  width_ = values_.size(1);
}

Rows::operator at::Tensor() const { return features_of_ == nullptr ? values_ : features_of_->densify(*this); }

Rows Pass::features() const { return state_->features(); }

Block Pass::block(int step) const {
  state_->hop(step);
  return {*state_, step};
}

std::int64_t Block::num_inputs() const { return pass_->hop(step_).step().inputs; }

std::int64_t Block::num_targets() const { return pass_->hop(step_).step().targets; }

at::Tensor Block::targets(const Rows& h) const {
  require_rows(h, pass_->hop(step_).step(), step_, false);
  return at::Tensor(h).narrow(0, 0, num_targets());
}

at::Tensor Block::propagate(const Rows& h, Reduce reduce, const Transform& transform) const {
  require_rows(h, pass_->hop(step_).step(), step_, false);
  const Parameters parameters{transform.weight, transform.root_weight, transform.bias};
  check_parameters(parameters, h.width());
  if (reduce == Reduce::max) {
    const at::Tensor most = edges().maximum(h);
    if (!parameters.root_weight.defined())
      return parameters.weight.defined() ? linear(most, parameters.weight, parameters.bias, transform.activation)
                                         : add_bias(most, parameters.bias, transform.activation);
    return add_bias(linear(most, parameters.weight, {}) + linear(targets(h), parameters.root_weight, {}),
                    parameters.bias, transform.activation);
  }
  const auto weighting = static_cast<Weighting>(reduce);
  const bool constant = pass_->is_constant(h);
  pass_->require_loops(step_, loops_of(weighting));
  pass_->log().add(
      fmt::format("propagate with Reduce {}{}", static_cast<int>(reduce), constant ? " of the features" : ""), step_, h,
      parameters.weight);
  const Epilogue epilogue = pass_->epilogue_of(transform.activation);
  if (Tracer* tracer = pass_->tracer()) {
    if (!constant) input_of(h, parameters.weight);  // tells the tracer if the features are made dense
    return pass_->log().watch(tracer->propagate(step_, h, constant, weighting, parameters, epilogue));
  }
  return pass_->log().watch(run_propagation(*pass_, step_, h, weighting, parameters, epilogue));
}

at::Tensor Block::propagate(const Rows& h, Reduce reduce, const EdgeFunction& message) const {
  const EdgeSet set = edges();
  return set.reduce(message({set.src(h), set.dst(h), set.weights()}), reduce);
}

EdgeSet Block::edges(Loops loops) const {
  pass_->require_loops(step_, loops == Loops::one_each ? SelfLoops::add : SelfLoops::keep);
  if (Tracer* tracer = pass_->tracer()) tracer->note_edge_work(step_, {}, {});
  pass_->log().add(fmt::format("edges on block {}", step_));
  return {*pass_, step_};
}

std::int64_t Block::num_vertices() const { return pass_->context().info->vertices; }

at::Tensor Block::mean_over_vertices(const Rows& h) const {
  require_rows(h, pass_->hop(step_).step(), step_, true);
  pass_->log().add("mean_over_vertices", step_, h);
  const at::Tensor values = h;
  if (Tracer* tracer = pass_->tracer()) tracer->note_statistic(step_, values);
  const at::Tensor own_part =
      pass_->program().owned.narrow(0, 0, h.size()).matmul(values) / static_cast<double>(num_vertices());
  const ExchangeContext wire = pass_->wire();
  // Each rank's loss depends on the sum, so its gradient is a sum over the ranks too.
  const Rule rule{[wire](const Rule::Tensors& parts) { return sum_over_ranks(wire, parts[0]); },
                  [wire](const at::Tensor& gradient, const Rule::Tensors&) {
                    return Rule::Tensors{sum_over_ranks(wire, gradient)};
                  }};
  return pass_->log().watch(run_with_autograd(rule, {own_part}));
}

void Block::offer_embedding(const std::string& name, const Rows& h) const {
  require_rows(h, pass_->hop(step_).step(), step_, true);
  pass_->log().add("offer_embedding " + name, step_, h);
  Embeddings* wanted = pass_->context().embeddings;
  if (pass_->tracer() != nullptr && (name.empty() || name.find('/') != std::string::npos))
    throw ContractError("an embedding's name becomes part of a file name; it is not empty, and has no /");
  if (wanted != nullptr && (pass_->tracer() != nullptr || wanted->contains(name))) (*wanted)[name] = h;
}

at::Tensor Block::add_bias(const at::Tensor& h, const at::Tensor& bias, const Activation& activation) const {
  const Epilogue epilogue = pass_->epilogue_of(activation);
  return bias.defined() || epilogue.makes_zeros() ? run_activation(*pass_, step_, h, bias, epilogue) : h;
}

at::Tensor Block::linear(const Rows& h, const at::Tensor& weight, const at::Tensor& bias,
                         const Activation& activation) const {
  require_rows(h, pass_->hop(step_).step(), step_, true);
  if (!weight.defined()) throw ContractError("linear needs a weight");
  const Operands operands{
      input_of(h, weight), {weight, {}, bias}, pass_->epilogue_of(activation), pass_->context().stream};
  check_parameters(operands.parameters, h.width());
  pass_->log().add("linear", step_, h, weight);
  if (Tracer* tracer = pass_->tracer()) return tracer->transform(step_, h, operands.parameters, operands.epilogue);
  pass_->prepare(weight);
  return run(make_linear(pass_->device(), operands), operands);
}

Rows Block::activate(const Rows& h, const Activation& activation) const {
  require_rows(h, pass_->hop(step_).step(), step_, true);
  const Epilogue epilogue = pass_->epilogue_of(activation);
  if (!epilogue.makes_zeros()) return h;
  if (const Csr* pattern = RowsAccess::pattern(h); pattern != nullptr && !epilogue.relu) {
    const at::Tensor dropped = at::empty_like(RowsAccess::stored(h));
    pass_->device().drop_sparse(epilogue, {pattern, RowsAccess::stored(h).data_ptr<float>()},
                                dropped.data_ptr<float>());
    return RowsAccess::with_values(h, dropped);
  }
  return run_activation(*pass_, step_, h, {}, epilogue);
}

}  // namespace graft
