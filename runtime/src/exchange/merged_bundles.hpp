#pragma once

#include <memory>
#include <vector>

#include "runtime/src/exchange/prepared_step.hpp"

namespace graft {

/// A step by relation whose equal bundles share a row. In linked tables most bundles are one edge, along a foreign key,
/// and many name the same source, which is then multiplied once.
struct MergedBundles {
  /// It has the same exchange. Its bundles are the rows, each with the first of its targets.
  std::shared_ptr<PreparedStep> step;
  Csr rows_of_target;
  std::vector<Csr> targets_of_row;  // by relation, and its rows counted from 0
};

/// Null if too few bundles are equal under the `weighting` to repay it.
std::shared_ptr<const MergedBundles> merge_equal_bundles(const PreparedStep& prepared, Weighting weighting);

}  // namespace graft
