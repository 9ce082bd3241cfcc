#pragma once

#include <limits>
#include <span>
#include <string>
#include <vector>

#include "core/src/graph/csr.hpp"

namespace graft {

/// What a cut should have few of.
enum class CutGoal : std::uint8_t {
  edges,
  cover,  // vertices that touch all cut edges; a hub's edges then count little, since its one row serves them all
};

/// Cuts a graph into parts that hold the given `shares` of the vertex weight, and returns each vertex's part.
///
/// This is the only caller of METIS. `graph` must come from `symmetrize` or from `induce` on such a graph, because
/// METIS does not check for loops and for repeated or one-way edges. Anything else is allowed: one part, shares of 0,
/// more parts than vertices, no edges. The process's stdout, signal handlers and rand() sequence are left as they were.
///
/// A graph of more than `coarsen_edges` entries is coarsened first, so METIS's 32-bit indices and its memory cap
/// nothing.
std::vector<int> cut_graph(const Csr& graph, std::span<const double> weights, std::span<const double> shares,
                           std::int64_t coarsen_edges = std::numeric_limits<std::int32_t>::max(),
                           CutGoal goal = CutGoal::edges);

std::string metis_version();

}  // namespace graft
