#pragma once

#include "runtime/src/device/device.hpp"
#include "runtime/src/exchange/merged_bundles.hpp"
#include "runtime/src/ops/rule.hpp"

/// The operations of a step by relation. Their weights are [relations, out, in].
namespace graft {

/// From a row for each target to a row for each bundle, and back by adding.
Rule spread_over_bundles(Device& device, const std::shared_ptr<const PreparedStep>& step);
Rule sum_bundles(Device& device, const std::shared_ptr<const PreparedStep>& step);

/// Multiplies each row by its relation's weight. Relation r has the rows from `offsets[r]` to `offsets[r + 1]`. After
/// the last relation, the first may come again.
Rule multiply_by_relation(Device& device, std::span<const std::int64_t> offsets);

/// Multiplies each bundle's row by its relation's weight, and sums them for each target. If the rows have a gradient,
/// it takes their place, so nothing else may read them. With `merged` bundles, the step and the rows are theirs.
Rule multiply_and_sum_bundles(Device& device, const std::shared_ptr<const PreparedStep>& step,
                              const std::shared_ptr<const MergedBundles>& merged, bool rows_are_trained);

}  // namespace graft
