#pragma once

#include <ATen/core/Tensor.h>

#include <memory>

#include "runtime/src/exchange/step_edges.hpp"
#include "runtime/src/exchange/transfer.hpp"

namespace graft {

/// Moves rows between a step's targets and their pieces on other ranks, without autograd. *All rows* are the targets'
/// and then the pieces'. Each function is collective, and changes nothing if no rank has a piece.
class PartialResults {
 public:
  PartialResults(const ExchangeContext& exchange, std::shared_ptr<const StepEdges> edges)
      : exchange_(exchange), edges_(std::move(edges)) {}

  bool are_split() const { return edges_->merge != nullptr; }

  /// From the targets' rows to all rows.
  at::Tensor hand_to_pieces(const at::Tensor& of_targets, const RowTraits& traits = {}) const;

  // These go from all rows to the targets', and may use up their argument.
  at::Tensor sum(at::Tensor rows, const RowTraits& traits = {}) const;
  /// A target without edges gets zeros.
  at::Tensor maximum(const at::Tensor& rows) const;
  /// A row holds the shifts and then the sums of exp(score - shift). One logarithm for both would round the sum away
  /// beside a large shift.
  at::Tensor sum_of_exponentials(const at::Tensor& rows) const;

 private:
  /// All rows, and then those that other ranks have merged for this one.
  at::Tensor with_incoming(const at::Tensor& rows, RowTraits::Merge merge) const;

  ExchangeContext exchange_;
  std::shared_ptr<const StepEdges> edges_;
};

/// The terms of a softmax over each target's edges, before they are divided by their sum.
struct Exponentials {
  Exponentials(Device& device, const EdgeIndex& edges, const at::Tensor& scores);

  at::Tensor shifts;  // by target: its highest score, but finite
  at::Tensor terms;   // by edge: exp(score - shift)
};

at::Tensor gather_rows(Device& device, std::span<const Index> rows, const at::Tensor& in);
at::Tensor sum_rows(Device& device, const Csr& rows, const at::Tensor& in);
at::Tensor maximum_of_rows(Device& device, const Csr& rows, const at::Tensor& in);

}  // namespace graft
