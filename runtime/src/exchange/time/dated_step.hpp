#pragma once

#include <span>
#include <vector>

#include "runtime/src/exchange/time/shard_history.hpp"

namespace graft {

/// A planned Gather with a term for each time that an edge is listed at. Each row is in the order of time, so a moment
/// has the start of it.
struct DatedGather {
  /// In place of an edge: terms that are there at all moments, and so come first.
  static constexpr Index kNoEdge = -1;
  static constexpr Index kAddedLoop = -2;

  Gather terms;
  std::vector<Index> local_edges;  // by entry: its edge in the ShardHistory
  std::vector<Index> ghost_edges;
  std::vector<Index> targets;  // by row: the history's row for what it sums the edges of, or -1
  std::vector<Index> bundles;  // by row of a step by relation: likewise its bundle
};

/// A planned hop of a dated graph.
struct DatedStep {
  /// `rows` are the inputs' among the history's.
  DatedStep(const Step& step, std::span<const Index> rows, const ShardHistory& history);

  DatedGather block;
  DatedGather outgoing;
};

}  // namespace graft
