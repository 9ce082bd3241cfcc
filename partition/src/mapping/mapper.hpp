#pragma once

#include <span>

#include "core/src/cluster/resource_tree.hpp"
#include "core/src/graph/csr.hpp"
#include "partition/src/mapping/metis.hpp"
#include "partition/src/mapping/separator.hpp"
#include "partition/src/migration/migration.hpp"
#include "partition/src/migration/routes.hpp"

namespace graft {

/// Gives vertices to ranks. Shares are indexed by rank and sum to 1.
class Mapper {
 public:
  /// `graph` is symmetric, and `weights` are the vertices' work. With more than `coarsen_edges` it is coarsened for
  /// METIS.
  Mapper(const Csr& graph, std::span<const double> weights, std::int64_t coarsen_edges);

  /// From the root down, METIS splits each group's subgraph among its children, so the smallest cut lands on the
  /// slowest link.
  Owners map(const Group& tree, std::span<const double> shares, CutGoal goal) const;

  /// Moves vertices until each rank has its share, taking first those whose edges then cross the least of slow links.
  void rebalance(Owners& owners, std::span<const double> shares, const Routes& routes) const;

  /// From the root of a binary tree down, moves vertices so that fewer of them cover each cut. The ranks keep about
  /// their shares. `leeway` is a SeparatorSearch's.
  void shrink_covers(Owners& owners, const Group& tree, int ranks, double leeway) const;

  std::vector<double> shares_of(const Owners& owners, int ranks) const;

 private:
  void map(const Group& group, const std::vector<Index>& vertices, std::span<const double> shares, CutGoal goal,
           Owners& owners) const;
  void shrink_covers(const Group& group, const std::vector<Index>& vertices, std::span<const double> shares,
                     SeparatorSearch& search, Owners& owners) const;

  const Csr* graph_;
  std::int64_t coarse_edges_;       // the most that METIS gets
  std::vector<double> weights_;     // they sum to 1
  std::vector<float> edge_shares_;  // by vertex: what one edge has of its row
};

}  // namespace graft
