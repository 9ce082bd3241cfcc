#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "runtime/src/device/device.hpp"
#include "runtime/src/exchange/step_edges.hpp"
#include "runtime/src/ops/costs.hpp"
#include "runtime/src/ops/partial_results.hpp"
#include "runtime/src/ops/rule.hpp"

namespace graft {

/// How to run an operation on edges, and what it costs for each column of its last input.
struct EdgeOperation {
  Rule rule;
  EdgeEffort effort;
};

/// The operations on one step's edges, on one device. Each keeps the edges alive. Those that read or give the targets'
/// rows are collective, since other ranks may hold some of a target's edges.
class EdgeOperations {
 public:
  static constexpr EdgeEffort kDropoutEffort{.streamed = 4, .stored = 1};

  EdgeOperations(const ExchangeContext& exchange, const std::shared_ptr<const StepEdges>& edges)
      : device_(exchange.device), edges_(edges), parts_(exchange, edges) {}

  /// From the rows of the sources, or of the targets, to a row for each edge.
  EdgeOperation gather_sources() const;
  EdgeOperation gather_targets() const;

  /// From a row for each edge to a row for each target.
  EdgeOperation sum_messages() const;
  /// With `zero_ties`, a maximum of 0 has one more value to share its gradient with.
  EdgeOperation maximum_of_messages(bool zero_ties) const;

  EdgeOperation maximum_of_sources(bool zero_ties) const;
  /// Takes the attention vectors, the targets' rows and the sources' rows, and gives AdditiveScores.
  EdgeOperation additive_scores(float slope) const;
  EdgeOperation softmax() const;
  /// Takes the edges' weights and the sources' rows, and gives each target's weighted sum, which `following` is for.
  EdgeOperation weighted_sum(const Epilogue& following) const;

  /// A member of the edges, as one column in the device's memory.
  at::Tensor column(std::vector<float> StepEdges::* member) const;

 private:
  Rule maximum(bool of_sources, bool zero_ties) const;
  Rule split_softmax() const;
  /// From a row for each edge to the targets' sums, and from the targets' rows to their edges.
  at::Tensor sum_into_targets(const at::Tensor& of_edges, const RowTraits& traits = {}) const;
  at::Tensor spread_from_targets(const at::Tensor& of_targets, const RowTraits& traits = {}) const;

  Device* device_;
  std::shared_ptr<const StepEdges> edges_;
  PartialResults parts_;
};

}  // namespace graft
