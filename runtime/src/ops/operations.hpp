#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/grad_mode.h>
#include <ATen/core/ivalue.h>

#include "core/src/kernels/product.hpp"
#include "runtime/src/device/tensors.hpp"
#include "runtime/src/exchange/transfer.hpp"
#include "runtime/src/ops/gradient_stream.hpp"
#include "runtime/src/ops/offloaded_matrix.hpp"

/// The fused operations behind a Block's functions, forward and backward, apart from autograd's bookkeeping.
namespace graft {

/// An operation's parameters, or their gradients. Any may be undefined.
struct Parameters {
  at::Tensor weight;
  at::Tensor root_weight;
  at::Tensor bias;
};

/// An operation's input: a contiguous matrix, or one value for each entry of `pattern`.
struct Input {
  at::Tensor values;
  const Csr* pattern = nullptr;
  std::int64_t rows = 0;
  std::int64_t width = 0;
};

struct Operands {
  Input input;
  Parameters parameters;
  Epilogue epilogue;  // without the bias
  GradientStream* stream = nullptr;
  bool offloads = false;  // as in the ExchangeContext
};

/// Backward has two halves, with autograd's hooks between them: the parameters' gradients can then start their
/// all-reduce before the input's gradient is finished.
class Operation : public torch::CustomClassHolder {
 public:
  /// Throws ContractError for a tensor that is not on the device.
  Operation(Device& device, Operands operands);

  at::Tensor forward();
  /// Runs once.
  Parameters begin_backward(const at::Tensor& gradient);
  /// Runs only if the input needs a gradient, and returns it.
  at::Tensor finish_backward();

 protected:
  virtual at::Tensor compute() = 0;
  /// Adds to the parameters' gradients, and does what it can towards `input_gradient_`.
  virtual void differentiate(const OutputGradient& from, const Parameters& gradients) = 0;
  /// Completes `input_gradient_`, and drops what the operation kept.
  virtual void complete() {}
  virtual bool backward_reads_input() const { return parameters().weight.defined(); }

  /// Whether a backward pass may follow.
  bool trains() const { return trains_; }
  /// If the plan says so, takes `saved` out of the device's memory until backward begins.
  void offload(at::Tensor& saved);

  Device& device() const { return *device_; }
  at::Tensor new_matrix(std::int64_t rows, std::int64_t width) const {
    return graft::new_matrix(*device_, rows, width);
  }
  /// Nothing unless it is `needed`.
  PackedMatrix pack_for_backward(bool needed, const at::Tensor& weight) const;
  /// epilogue(main * weight^T + root * root_weight^T + bias) on the first `rows` rows.
  at::Tensor multiply_both(const Operand& main, const Operand& root, const Parameters& weights, const Epilogue& after,
                           std::int64_t rows) const;
  /// The same on some rows of `out`.
  void multiply_both(const Operand& main, const Operand& root, const Parameters& weights, const Epilogue& after,
                     RowSet rows, Matrix out) const;
  /// As the device's, for a call that completes the weights' gradients, which it streams if they are wanted.
  void multiply_backward(std::span<const BackwardTerm> terms, const OutputGradient& from, RowSet rows) const;

  Operand operand() const;
  const Input& input() const { return operands_.input; }
  const Parameters& parameters() const { return operands_.parameters; }
  const Epilogue& epilogue() const { return operands_.epilogue; }
  bool input_needs_gradient() const { return input_needs_gradient_; }
  /// Room for the input's gradient: the input itself if it is kept and nobody else can see it any more.
  at::Tensor recycle_input() const;
  void set_input_gradient(at::Tensor gradient) { input_gradient_ = std::move(gradient); }
  const at::Tensor& input_gradient() const { return input_gradient_; }

 private:
  std::int64_t versions() const;

  Device* device_;
  Operands operands_;
  bool input_needs_gradient_;
  bool trains_ = at::GradMode::is_enabled();
  at::Tensor passed_;  // ReLU's bits
  std::vector<std::pair<at::Tensor*, OffloadedMatrix>> offloaded_;
  at::Tensor input_gradient_;
  Parameters gradients_;  // during `begin_backward`
  std::int64_t forward_versions_ = 0;
  bool differentiated_ = false;
};

using OperationPtr = c10::intrusive_ptr<Operation>;

Epilogue with_bias(Epilogue epilogue, const at::Tensor& bias);
/// The part of a backward product that gives the inputs' gradients.
void form_input_gradients(Device& device, std::span<const BackwardTerm> terms, OutputGradient from, RowSet rows);

/// epilogue(input + bias).
OperationPtr make_activation(Device& device, Operands operands);
/// epilogue(input * weight^T + root * root_weight^T + bias), where `root` is constant.
OperationPtr make_linear(Device& device, Operands operands, at::Tensor root = {});

/// Runs the operation as a node of the autograd graph. `input` and `parameters` are the tensors it was made from.
at::Tensor run_with_autograd(const OperationPtr& operation, const at::Tensor& input, const Parameters& parameters);

/// Whether this pass computes the gradient of `tensor`.
inline bool is_trained(const at::Tensor& tensor) {
  return at::GradMode::is_enabled() && tensor.defined() && tensor.requires_grad();
}

/// Throws ContractError unless `tensor` is undefined or on the device.
void require_device(const Device& device, const at::Tensor& tensor);

}  // namespace graft
