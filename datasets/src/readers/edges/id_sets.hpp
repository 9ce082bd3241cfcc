#pragma once

#include "datasets/src/data/edge_list.hpp"

namespace graft {

/// Whether sources and targets seem to be numbered apart, as users and items are: the numbers of one side fill a range
/// that is the first part of the other side's. The `vertices` are in the order of their ids, which are whole numbers.
bool seem_numbered_apart(const EdgeList& edges, Index vertices);

}  // namespace graft
