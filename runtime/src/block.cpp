#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <graft/core/error.hpp>
#include <graft/runtime/model.hpp>

#include "operations.hpp"
#include "pass_state.hpp"
#include "trace.hpp"

namespace graft {
namespace {

Input dense_input(const at::Tensor& values) { return {values, nullptr, values.size(0), values.size(1)}; }

/// Sparse rows stay sparse only on their way into a product.
Input input_of(const Rows& h, const at::Tensor& weight) {
  const Csr* pattern = RowsAccess::pattern(h);
  return pattern != nullptr && weight.defined() ? Input{RowsAccess::stored(h), pattern, h.size(), h.width()}
                                                : dense_input(h);
}

void require_shape(const char* name, const at::Tensor& tensor, at::IntArrayRef shape) {
  if (!tensor.defined() || (tensor.sizes() == shape && tensor.scalar_type() == at::kFloat)) return;
  throw ContractError(fmt::format("{} has the shape [{}]; expected float32 of shape [{}]", name,
                                  fmt::join(tensor.sizes(), ", "), fmt::join(shape, ", ")));
}

void check_parameters(const Parameters& parameters, std::int64_t in_width) {
  const bool has_weight = parameters.weight.defined();
  if (!has_weight && parameters.root_weight.defined()) throw ContractError("root_weight needs a weight beside it");
  const std::int64_t out_width = has_weight && parameters.weight.dim() > 0 ? parameters.weight.size(0) : in_width;
  require_shape("weight", parameters.weight, {out_width, in_width});
  require_shape("root_weight", parameters.root_weight, {out_width, in_width});
  require_shape("bias", parameters.bias, {out_width});
}

void require_rows(const Rows& h, const Step& step, int index, bool targets_will_do) {
  if (h.size() == step.inputs || (targets_will_do && h.size() == step.targets)) return;
  throw ContractError(
      fmt::format("block {} has {} input rows and {} targets, but was given {} rows; pass each block the result of "
                  "the one before",
                  index, step.inputs, step.targets, h.size()));
}

at::Tensor run(const OperationPtr& operation, const Operands& operands) {
  return run_with_autograd(operation, operands.input.values, operands.parameters);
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
  Hop& hop = pass_->hop(step_);
  const Parameters parameters{transform.weight, transform.root_weight, transform.bias};
  require_rows(h, hop.step(), step_, false);
  check_parameters(parameters, h.width());
  const auto weighting = static_cast<Weighting>(reduce);
  const Epilogue epilogue = pass_->epilogue_of(transform.activation);
  if (Tracer* tracer = pass_->tracer()) {
    const bool constant = pass_->is_constant(h);
    if (!constant) input_of(h, parameters.weight);  // tells the tracer if the features are made dense
    return tracer->propagate(step_, h, constant, weighting, parameters, epilogue);
  }
  if (loops_of(weighting) != hop.step().loops || (hop.step().kept && !pass_->is_constant(h))) {
    throw ContractError(fmt::format("the model propagates on block {} in another way than when it was traced", step_));
  }
  if (hop.step().kept) {
    const Operands operands{dense_input(pass_->kept_aggregation(weighting)), parameters, epilogue};
    if (!parameters.weight.defined()) return run(make_activation(operands), operands);
    return run(make_linear(operands, parameters.root_weight.defined() ? at::Tensor(h) : at::Tensor()), operands);
  }
  const Operands operands{input_of(h, parameters.weight), parameters, epilogue};
  return run(make_propagation(operands, {&hop, weighting, pass_->wire()}), operands);
}

at::Tensor Block::linear(const Rows& h, const at::Tensor& weight, const at::Tensor& bias,
                         const Activation& activation) const {
  require_rows(h, pass_->hop(step_).step(), step_, true);
  if (!weight.defined()) throw ContractError("linear needs a weight");
  const Operands operands{input_of(h, weight), {weight, {}, bias}, pass_->epilogue_of(activation)};
  check_parameters(operands.parameters, h.width());
  if (Tracer* tracer = pass_->tracer()) return tracer->transform(step_, h, operands.parameters, operands.epilogue);
  return run(make_linear(operands), operands);
}

Rows Block::activate(const Rows& h, const Activation& activation) const {
  require_rows(h, pass_->hop(step_).step(), step_, true);
  const Epilogue epilogue = pass_->epilogue_of(activation);
  if (!epilogue.makes_zeros()) return h;
  if (const Csr* pattern = RowsAccess::pattern(h); pattern != nullptr && !epilogue.relu) {
    const at::Tensor dropped = at::empty_like(RowsAccess::stored(h));
    drop_sparse(epilogue, {pattern, RowsAccess::stored(h).data_ptr<float>()}, dropped.data_ptr<float>());
    return RowsAccess::with_values(h, dropped);
  }
  const Operands operands{dense_input(h), {}, epilogue};
  if (Tracer* tracer = pass_->tracer()) return tracer->transform(step_, h, {}, epilogue);
  return run(make_activation(operands), operands);
}

}  // namespace graft
