#include "runtime/src/ops/shared_rows.hpp"

#include <ranges>

#include "runtime/src/exchange/tensor_sum.hpp"
#include "runtime/src/ops/propagation.hpp"
#include "runtime/src/ops/rule.hpp"

namespace graft {

at::Tensor sum_over_ranks(const ExchangeContext& exchange, const at::Tensor& part) {
  if (exchange.collectives == nullptr || exchange.collectives->plan().has_one_rank()) return part;
  const auto sum = [exchange](const at::Tensor& own) {
    const Timed timed(*exchange.time, "wait for a sum", &TimeSpent::waiting_for_rows);
    return start_sum(*exchange.device, *exchange.collectives, own)();
  };
  return run_with_autograd(
      {.forward = [sum](const Rule::Tensors& parts) { return sum(parts[0]); },
       .backward = [sum](const at::Tensor& gradient, const Rule::Tensors&) { return Rule::Tensors{sum(gradient)}; }},
      {part});
}

at::Tensor fetch_rows(const ExchangeContext& exchange, PreparedStep& fetch, const at::Tensor& inputs) {
  const Step& step = fetch.step();
  if (step.exchange.stages.empty() && std::ranges::equal(step.block.local.columns, std::views::iota(0, step.inputs)))
    return inputs;
  const Operands operands{.input = {inputs, nullptr, inputs.size(0), inputs.size(1)}};
  return run_with_autograd(make_product_and_propagation(operands, {&fetch, Weighting::sum, exchange}), inputs, {});
}

}  // namespace graft
