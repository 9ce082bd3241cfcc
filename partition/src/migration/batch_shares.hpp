#pragma once

#include <vector>

#include "partition/src/migration/demand.hpp"

namespace graft {

/// Sets the MarkedShares of a workload's steps, from a few batches that it draws on the demand's graph. The `workload`
/// may be the demand's own.
void find_marked_shares(const DemandedGraph& demand, Workload& workload);

}  // namespace graft
