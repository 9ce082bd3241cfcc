#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/src/graph/csr.hpp"

namespace graft {

/// A vertex cover of least weight in a bipartite graph, as a minimum cut. Row l of `edges` lists the right neighbours
/// of left vertex l. Returns which left vertices are in the cover; the right neighbours of all the others complete it.
/// Ties go to the left.
std::vector<bool> cover_left_side(const Csr& edges, std::vector<std::int32_t> left_weights,
                                  std::vector<std::int32_t> right_weights);

}  // namespace graft
