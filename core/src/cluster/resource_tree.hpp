#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/src/cluster/cluster.hpp"

namespace graft {

/// A node of the resource tree: one rank, or groups that are joined by links no faster than those inside them.
struct Group {
  std::vector<int> ranks;  // sorted
  double power = 0;
  double bandwidth = kUnlimited;  // of the best pair between the children, in bytes a second
  int level = -1;                 // near-equal bandwidths share a level; 0 is the fastest
  std::vector<Group> children;
};

/// Clusters `ranks` upward into a binary tree: along the fastest links first, and within a level the lightest pair of
/// groups first, which balances power. `power` is indexed by rank.
Group build_resource_tree(const Network& network, std::span<const double> power, std::span<const int> ranks);

/// The same tree with each level as one node, which leaves only the hierarchy that the network really has.
Group merge_levels(const Group& tree);

/// All ranks directly under one node.
Group flatten(const Group& tree);

/// The tree as lines for a person.
std::string describe(const Group& tree, const Cluster& cluster);

}  // namespace graft
