#pragma once

#include "runtime/src/exchange/transfer.hpp"
#include "runtime/src/ops/operations.hpp"

/// The operations that sum rows over edges, before or after a product.
namespace graft {

struct Propagation {
  PreparedStep* prepared;
  Weighting weighting;
  ExchangeContext exchange;
  bool is_rectified = false;  // the input comes straight from a ReLU
  bool sends_first = false;   // the plan has the rows travel before their product
};

/// For its input's rows and their gradients, where those travel as they are.
RowTraits traits_of_input(const Propagation& propagation);

/// epilogue(reduce(input) * weight^T + input's targets * root_weight^T + bias).
OperationPtr make_propagation(Operands operands, const Propagation& propagation);

/// The same, but always with the product first.
OperationPtr make_product_and_propagation(Operands operands, const Propagation& propagation);

}  // namespace graft
