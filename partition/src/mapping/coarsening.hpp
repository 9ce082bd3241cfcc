#pragma once

#include <span>
#include <vector>

#include "core/src/graph/csr.hpp"

/// One level of a multilevel cut, on all threads, with a result that does not depend on their number. Graphs are
/// symmetric, and their weights count the edges that an edge stands for.
namespace graft {

inline constexpr std::int64_t kLeastEdgesForThreads = 100'000;

/// The graph of some groups of the vertices, without loops.
Csr contract(const Csr& graph, std::span<const Index> group_of, const Csr& members);

struct Coarse {
  Csr graph;
  std::vector<double> weights;
  std::vector<Index> vertex_of;  // each fine vertex
};

/// Merges runs of consecutive vertices that weigh up to `heaviest` together. The planner's order keeps communities
/// together at every scale, so a run is a good cluster.
Coarse coarsen(const Csr& graph, std::span<const double> weights, double heaviest);

/// Moves vertices to the part that most of their edges go to, while that stays near its share of the weight.
void refine_parts(const Csr& graph, std::span<const double> weights, std::span<const double> shares,
                  std::vector<int>& parts);

}  // namespace graft
