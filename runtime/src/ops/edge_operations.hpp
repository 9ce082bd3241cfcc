#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "runtime/src/device/device.hpp"
#include "runtime/src/exchange/step_edges.hpp"
#include "runtime/src/ops/costs.hpp"
#include "runtime/src/ops/rule.hpp"

namespace graft {

/// How to run an operation on edges, and what it costs for each column of its last input.
struct EdgeOperation {
  Rule rule;
  EdgeEffort effort;
};

/// The operations on one step's edges, on one device. Each keeps the edges alive.
class EdgeOperations {
 public:
  static constexpr EdgeEffort kDropoutEffort{.streamed = 4, .stored = 1};

  EdgeOperations(Device& device, std::shared_ptr<const StepEdges> edges) : device_(&device), edges_(std::move(edges)) {}

  /// From the rows of the sources, or of the targets, to a row for each edge.
  EdgeOperation gather_sources() const;
  EdgeOperation gather_targets() const;

  /// From a row for each edge to a row for each target.
  EdgeOperation sum_messages() const;
  EdgeOperation maximum_of_messages() const;

  EdgeOperation maximum_of_sources() const;
  EdgeOperation softmax() const;
  /// Takes the edges' weights and the sources' rows, and gives each target's weighted sum.
  EdgeOperation weighted_sum() const;

  /// A member of the edges, as one column in the device's memory.
  at::Tensor column(std::vector<float> StepEdges::* member) const;

 private:
  at::Tensor gathered(std::span<const Index> rows, const at::Tensor& in) const;
  at::Tensor summed(const Csr& rows, const at::Tensor& in) const;
  Rule spread(std::span<const Index> row_of_edge, const Csr& edges_of_row) const;
  Rule maximum(bool of_sources) const;

  Device* device_;
  std::shared_ptr<const StepEdges> edges_;
};

}  // namespace graft
