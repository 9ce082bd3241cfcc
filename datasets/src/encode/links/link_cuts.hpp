#pragma once

#include <functional>
#include <optional>

#include "datasets/src/data/joined_tables.hpp"

namespace graft {

/// Gives each row of the edges its split, if it has one.
using EdgeSplitter = std::function<std::optional<Split>(const Edge&)>;

/// By a hash of the two ids, which an edge shares with its reverse and its repeats. The shares are those of `edges`.
EdgeSplitter split_at_random(const EdgeList& edges, const SplitOptions& options, const Dataset& dataset);

/// By each row's own time, or by its pair's first if the pairs are isolated; an undated row is for training. Empty if
/// the `edges` do not have two different times.
EdgeSplitter split_by_time(const EdgeList& edges, std::vector<double> times, const ReadRequest& request);

}  // namespace graft
