#pragma once

#include <span>
#include <vector>

#include "partition/src/plan/shard.hpp"

/// A step that computes on its edges runs its exchange in two halves. The first *fetches* the vertices' rows. The
/// second *merges* the partial results, each of which is of a *piece*: the edges into a target that another rank holds.
namespace graft {

/// The edges that a rank computes on, of one relation or of all.
struct EdgeRows {
  /// `input_ids` start with the step's targets.
  EdgeRows(const Step& step, std::span<const GlobalId> input_ids, int relation = kAllRelations);

  /// The vertex of a column of `sources`.
  GlobalId id_of(Index source, std::span<const GlobalId> input_ids) const {
    return source < inputs ? input_ids[source] : ghosts[source - inputs];
  }

  Index inputs;
  /// A row for each target, or for each bundle if these are all edges of a step by relation; and then one for each
  /// piece. The columns are the inputs, and then the `ghosts`.
  Csr sources;
  std::vector<GlobalId> ghosts;   // those that are vertices
  Index own_rows = 0;             // that are no pieces
  std::vector<GlobalId> targets;  // by row
  std::vector<Index> relations;   // by row; kAllRelations unless the step is by relation
  std::vector<Index> origins;     // by row: its row of the block or -1, or for a piece its outgoing row
};

/// Its targets are the inputs and then the ghosts that are vertices.
Step fetch_step(const Step& step);
/// Its inputs are the `rows`, and its targets those that are no pieces.
Step merge_step(const Step& step, const EdgeRows& rows);

}  // namespace graft
