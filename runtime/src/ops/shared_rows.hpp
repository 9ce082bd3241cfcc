#pragma once

#include <ATen/core/Tensor.h>

#include "runtime/src/exchange/transfer.hpp"

/// Rows that other ranks have. Both functions are collective over the ranks that have work, in backward too.
namespace graft {

/// Each rank's loss depends on the sum, so its gradient is a sum over the ranks too.
at::Tensor sum_over_ranks(const ExchangeContext& exchange, const at::Tensor& part);

/// The targets of a step that only copies rows.
at::Tensor fetch_rows(const ExchangeContext& exchange, PreparedStep& fetch, const at::Tensor& inputs);

}  // namespace graft
