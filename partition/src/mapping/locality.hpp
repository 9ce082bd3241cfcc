#pragma once

#include <vector>

#include "core/src/graph/csr.hpp"

namespace graft {

/// The vertices of a symmetric graph in an order that keeps communities together at every scale, so that aggregation
/// finds most source rows in cache. Communities come from the Louvain method.
std::vector<Index> locality_order(const Csr& graph);

}  // namespace graft
