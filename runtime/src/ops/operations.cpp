#include "runtime/src/ops/operations.hpp"

#include <ATen/ops/empty.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>
#include <array>

#include <graft/core/error.hpp>

namespace graft {
namespace {

float* data_of(const at::Tensor& tensor) { return tensor.defined() ? tensor.data_ptr<float>() : nullptr; }

/// The same storage and version, without autograd history, which an operation inside that history must not hold.
at::Tensor bare(const at::Tensor& tensor) { return tensor.defined() ? tensor.tensor_data().contiguous() : tensor; }

void add_band_of_weight_gradients(Device& device, std::span<const BackwardTerm> terms, OutputGradient from, RowSet rows,
                                  ColumnRange band) {
  std::vector<BackwardTerm> banded;
  for (const BackwardTerm& term : terms) {
    const Matrix& whole = term.weight_gradient;
    if (whole.data != nullptr)
      banded.push_back({.in = term.in, .weight_gradient = {whole.row(band.first), band.count, whole.width}});
  }
  from.band = band;
  if (from.bias_gradient != nullptr) from.bias_gradient += band.first;
  device.multiply_backward(banded, from, rows);
}

class Activate final : public Operation {
 public:
  using Operation::Operation;

 private:
  at::Tensor compute() override {
    at::Tensor out = new_matrix(input().rows, input().width);
    device().activate(with_bias(epilogue(), parameters().bias), operand().dense, matrix_of(out));
    return out;
  }

  void differentiate(const OutputGradient& from, const Parameters& /*gradients*/) override {
    if (from.bias_gradient != nullptr) device().multiply_backward({}, from, {input().rows});
    if (!input_needs_gradient()) return;
    set_input_gradient(new_matrix(input().rows, input().width));
    device().activate_backward(from.epilogue, from.gradient, from.passed, matrix_of(input_gradient()));
  }
};

class Linear final : public Operation {
 public:
  Linear(Device& device, Operands operands, at::Tensor root)
      : Operation(device, std::move(operands)), root_(std::move(root)) {}

 private:
  at::Tensor compute() override {
    return multiply_both(operand(), {matrix_of(root_)}, parameters(), epilogue(), input().rows);
  }

  void differentiate(const OutputGradient& from, const Parameters& gradients) override {
    const PackedMatrix weight = pack_for_backward(input_needs_gradient(), parameters().weight);
    if (input_needs_gradient()) set_input_gradient(recycle_input());
    const std::array terms{BackwardTerm{.in = operand(),
                                        .weight = &weight,
                                        .in_gradient = matrix_of(input_gradient()),
                                        .weight_gradient = matrix_of(gradients.weight)},
                           BackwardTerm{.in = {matrix_of(root_)}, .weight_gradient = matrix_of(gradients.root_weight)}};
    multiply_backward(terms, from, {input().rows});
  }

  at::Tensor root_;
};

}  // namespace

Epilogue with_bias(Epilogue epilogue, const at::Tensor& bias) {
  epilogue.bias = data_of(bias);
  return epilogue;
}

void form_input_gradients(Device& device, std::span<const BackwardTerm> terms, OutputGradient from, RowSet rows) {
  std::vector<BackwardTerm> rest(terms.begin(), terms.end());
  std::erase_if(rest, [](const BackwardTerm& term) { return term.in_gradient.data == nullptr; });
  for (BackwardTerm& term : rest) term.weight_gradient = {};
  from.bias_gradient = nullptr;
  if (!rest.empty()) device.multiply_backward(rest, from, rows);
}

void require_device(const Device& device, const at::Tensor& tensor) {
  if (!tensor.defined() || tensor.device() == torch_device(device)) return;
  throw ContractError("a tensor is on " + tensor.device().str() + " and the rank computes on " +
                      torch_device(device).str() +
                      "; register it in the model, or make it with the options() of a tensor that you were given");
}

Operation::Operation(Device& device, Operands operands)
    : device_(&device), operands_(std::move(operands)), input_needs_gradient_(operands_.input.values.requires_grad()) {
  auto& [weight, root_weight, bias] = operands_.parameters;
  for (at::Tensor* tensor : {&operands_.input.values, &weight, &root_weight, &bias}) {
    require_device(device, *tensor);
    *tensor = bare(*tensor);
  }
}

PackedMatrix Operation::pack_for_backward(bool needed, const at::Tensor& weight) const {
  return needed ? device_->pack(matrix_of(weight), false) : PackedMatrix();
}

at::Tensor Operation::multiply_both(const Operand& main, const Operand& root, const Parameters& weights,
                                    const Epilogue& after, std::int64_t rows) const {
  at::Tensor out = new_matrix(rows, weights.weight.size(0));
  multiply_both(main, root, weights, after, {rows}, matrix_of(out));
  return out;
}

void Operation::multiply_both(const Operand& main, const Operand& root, const Parameters& weights,
                              const Epilogue& after, RowSet rows, Matrix out) const {
  const bool has_root = weights.root_weight.defined();
  const PackedMatrix weight = device_->pack(matrix_of(weights.weight), true);
  const PackedMatrix root_weight = has_root ? device_->pack(matrix_of(weights.root_weight), true) : PackedMatrix();
  const std::array terms{ForwardTerm{main, &weight}, ForwardTerm{root, &root_weight}};
  device_->multiply(std::span(terms).first(has_root ? 2 : 1), with_bias(after, weights.bias), rows, out);
}

void Operation::multiply_backward(std::span<const BackwardTerm> terms, const OutputGradient& from, RowSet rows) const {
  GradientStream* const stream = operands_.stream;
  std::vector<std::pair<at::Tensor, at::Tensor>> streamed;  // weights and their gradients
  for (const auto member : {&Parameters::weight, &Parameters::root_weight}) {
    const at::Tensor& gradient = gradients_.*member;
    const auto completes = [&](const BackwardTerm& term) { return term.weight_gradient.data == data_of(gradient); };
    if (stream != nullptr && gradient.defined() && std::ranges::any_of(terms, completes) &&
        stream->wants(parameters().*member))
      streamed.emplace_back(parameters().*member, gradient);
  }

  // A GPU does all at once, as does a product that forms its sums. Both still hand over the same bands as other ranks.
  const bool in_bands = !streamed.empty() && device_->takes_row_lists() && terms.front().in.sums.empty();
  if (!in_bands) device_->multiply_backward(terms, from, rows);
  for (int index = 0; !streamed.empty() && index < kGradientBands; ++index) {
    const std::int64_t first = from.gradient.width * index / kGradientBands;
    const std::int64_t end = from.gradient.width * (index + 1) / kGradientBands;
    if (in_bands && end > first) add_band_of_weight_gradients(*device_, terms, from, rows, {first, end - first});
    for (const auto& [weight, gradient] : streamed) stream->take(weight, gradient, end);
  }
  if (in_bands) form_input_gradients(*device_, terms, from, rows);
}

Operand Operation::operand() const {
  if (input().pattern == nullptr) return {matrix_of(input().values)};
  return {{nullptr, input().rows, input().width}, {input().pattern, data_of(input().values)}};
}

std::int64_t Operation::versions() const {
  std::int64_t sum = 0;
  for (const at::Tensor* tensor : {&input().values, &parameters().weight, &parameters().root_weight}) {
    sum += tensor->defined() ? tensor->_version() : 0;
  }
  return sum;
}

at::Tensor Operation::forward() {
  at::Tensor out = compute();
  if (trains_ && epilogue().relu) {
    passed_ = new_bits(*device_, out.size(0), out.size(1));
    device_->mark_positive(matrix_of(out), bits_of(passed_));
  }
  if (!backward_reads_input()) operands_.input.values.reset();
  if (input_needs_gradient_ && input().pattern == nullptr) offload(operands_.input.values);  // features stay anyway
  forward_versions_ = versions();
  return out;
}

void Operation::offload(at::Tensor& saved) {
  if (operands_.offloads && trains_ && saved.defined())
    offloaded_.emplace_back(&saved, OffloadedMatrix(*device_, std::exchange(saved, {})));
}

at::Tensor Operation::recycle_input() const {
  const at::Tensor& values = input().values;
  const bool recyclable = values.defined() && input().pattern == nullptr && values.storage().use_count() == 1;
  return recyclable ? values : new_matrix(input().rows, input().width);
}

Parameters Operation::begin_backward(const at::Tensor& gradient) {
  if (std::exchange(differentiated_, true))
    throw ContractError("a pass can be differentiated only once; run it forward again");
  if (versions() != forward_versions_) {
    throw ContractError("a tensor that went into a Block's function was changed in place; backward needs it as it was");
  }
  for (const auto& [saved, offloaded] : std::exchange(offloaded_, {})) *saved = offloaded.restore();

  const auto zeros = [](const at::Tensor& like) { return like.defined() ? at::zeros_like(like) : like; };
  gradients_ = {zeros(parameters().weight), zeros(parameters().root_weight), zeros(parameters().bias)};
  const at::Tensor contiguous = gradient.contiguous();
  differentiate({matrix_of(contiguous), epilogue(), bits_of(passed_), data_of(gradients_.bias)}, gradients_);
  passed_.reset();
  operands_.input.values.reset();
  return std::exchange(gradients_, {});
}

at::Tensor Operation::finish_backward() {
  complete();
  return std::move(input_gradient_);
}

OperationPtr make_activation(Device& device, Operands operands) {
  return c10::make_intrusive<Activate>(device, std::move(operands));
}

OperationPtr make_linear(Device& device, Operands operands, at::Tensor root) {
  return c10::make_intrusive<Linear>(device, std::move(operands), std::move(root));
}

}  // namespace graft
