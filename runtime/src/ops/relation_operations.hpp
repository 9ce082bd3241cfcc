#pragma once

#include "runtime/src/device/device.hpp"
#include "runtime/src/exchange/merged_bundles.hpp"
#include "runtime/src/ops/propagation.hpp"
#include "runtime/src/ops/rule.hpp"

/// The operations of a step by relation. Their weights are [relations, out, in].
namespace graft {

/// From a row for each target to a row for each bundle, and back by adding.
Rule spread_over_bundles(Device& device, const std::shared_ptr<const PreparedStep>& step);
Rule sum_bundles(Device& device, const std::shared_ptr<const PreparedStep>& step);

/// Multiplies each row by its relation's weight. Relation r has the rows from `offsets[r]` to `offsets[r + 1]`. After
/// the last relation, the first may come again.
Rule multiply_by_relation(Device& device, std::span<const std::int64_t> offsets);

/// epilogue(sum over the target's bundles of reduce(input) * weight[relation]^T + target * root_weight^T + bias). With
/// `merged` bundles, the propagation is over their step. `known_sums` may have the reduced rows of a constant input.
OperationPtr make_propagation_by_relation(Operands operands, const Propagation& propagation,
                                          std::shared_ptr<const MergedBundles> merged, at::Tensor known_sums);

}  // namespace graft
