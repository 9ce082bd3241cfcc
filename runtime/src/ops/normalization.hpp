#pragma once

#include <graft/runtime/layer.hpp>

#include "runtime/src/ops/operations.hpp"

/// Batch norm over the rows of all ranks. `owned` is 1 for each row that counts on this rank, and 0 for a replica.
namespace graft {

struct Standardization {
  Statistics statistics;
  double epsilon = 0;
};

/// Collective.
Statistics statistics_of(const ExchangeContext& exchange, const at::Tensor& rows, const at::Tensor& owned);

/// epilogue(standardized input * weight + bias). Its backward pass is collective: the replicas' gradients are in its
/// sums, and the owners alone get what goes through the statistics.
OperationPtr make_normalization(const ExchangeContext& exchange, Operands operands, const Standardization& by,
                                const at::Tensor& owned);

}  // namespace graft
