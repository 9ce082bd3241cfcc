#pragma once

#include <vector>

#include "partition/src/plan/shard.hpp"

namespace graft {

/// A shard as it is built, sent and stored. Its steps mostly sum the same edges, which it holds once.
///
/// In `rest`, the block of each plain hop lacks its added self loops and its *plainly local* edges: those
/// from a vertex that the rank owns, or that is a target of the step too. The precomputed aggregation lacks its
/// `targets`, and its sources are not sorted yet. If there are no `numbers`, nothing is lacking.
struct CompactShard {
  Shard rest;
  std::vector<Index> numbers;  // of the shard's vertices, in the planner's order
  Csr edges;                   // by vertex of the shard: the rising numbers of its sources, if any step reads them
  std::vector<Index> source_numbers;  // of the precomputed aggregation's sources, rising
  SelfLoops precomputed_loops = SelfLoops::keep;
};

/// Completes the precomputed aggregation alone. With `reads_held`, the edges from the shard's own vertices become
/// `held`. Summing those in memory is several times quicker than as their rows stream past.
void expand_precomputed(CompactShard& compact, bool reads_held);
/// Completes all that is still lacking.
Shard expand(CompactShard compact);

}  // namespace graft
