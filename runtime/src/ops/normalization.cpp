#include "runtime/src/ops/normalization.hpp"

#include <ATen/ops/cat.h>

#include "runtime/src/ops/shared_rows.hpp"

namespace graft {
namespace {

const float* floats_of(const at::Tensor& tensor) { return tensor.data_ptr<float>(); }

at::Tensor sums_of(Device& device, ConstMatrix left, const CentredRows& right) {
  at::Tensor sums = new_matrix(device, 2, right.rows.width);
  device.sum_columns(left, right, matrix_of(sums));
  return sums;
}

class Normalize final : public Operation {
 public:
  Normalize(const ExchangeContext& exchange, Operands operands, const Standardization& by, at::Tensor owned)
      : Operation(*exchange.device, std::move(operands)),
        exchange_(exchange),
        mean_(by.statistics.mean.contiguous()),
        inverse_deviation_((by.statistics.variance + by.epsilon).rsqrt()),
        count_(by.statistics.count),
        owned_(std::move(owned)) {}

 private:
  at::Tensor compute() override {
    at::Tensor out = new_matrix(input().rows, input().width);
    const at::Tensor scale = parameters().weight * inverse_deviation_;
    device().map_columns({{operand().dense, floats_of(mean_)}, floats_of(scale), floats_of(parameters().bias)},
                         epilogue(), matrix_of(out));
    return out;
  }

  void differentiate(const OutputGradient& from, const Parameters& gradients) override {
    const at::Tensor result = new_matrix(input().rows, input().width);
    if (from.epilogue.makes_zeros())
      device().activate_backward(from.epilogue, from.gradient, from.passed, matrix_of(result));
    const ConstMatrix gradient = from.epilogue.makes_zeros() ? matrix_of(result) : from.gradient;
    const at::Tensor sums = sums_of(device(), gradient, {operand().dense, floats_of(mean_)});
    gradients.bias.copy_(sums[0]);
    gradients.weight.copy_(sums[1] * inverse_deviation_);
    if (!input_needs_gradient()) return;

    const at::Tensor scale = parameters().weight * inverse_deviation_;
    const at::Tensor corrections = sum_over_ranks(exchange_, sums) * (scale / -count_);
    corrections[1].mul_(inverse_deviation_.square());
    device().map_columns({.centred = {operand().dense, floats_of(mean_), floats_of(owned_)},
                          .scale = floats_of(corrections[1]),
                          .shift = floats_of(corrections[0]),
                          .other = gradient,
                          .other_scale = floats_of(scale)},
                         {}, matrix_of(result));
    set_input_gradient(result);
  }

  ExchangeContext exchange_;
  at::Tensor mean_;
  at::Tensor inverse_deviation_;
  at::Tensor count_;
  at::Tensor owned_;
};

}  // namespace

/// The variance takes a second round, since one from the sum of the squares would lose its digits beside a large mean.
Statistics statistics_of(const ExchangeContext& exchange, const at::Tensor& rows, const at::Tensor& owned) {
  const auto sums_around = [&](const at::Tensor& centre) {
    return sums_of(*exchange.device, {}, {matrix_of(rows), floats_of(centre), floats_of(owned)});
  };
  const at::Tensor first =
      sum_over_ranks(exchange, at::cat({sums_around(rows.new_zeros({rows.size(1)}))[0], owned.sum(0, true)}));
  const at::Tensor count = first[-1];
  const at::Tensor mean = first.slice(0, 0, -1) / count;
  return {mean, sum_over_ranks(exchange, sums_around(mean)[1]) / count, count};
}

OperationPtr make_normalization(const ExchangeContext& exchange, Operands operands, const Standardization& by,
                                const at::Tensor& owned) {
  return c10::make_intrusive<Normalize>(exchange, std::move(operands), by, owned);
}

}  // namespace graft
