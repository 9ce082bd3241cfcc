#pragma once

#include "core/src/graph/csr.hpp"

namespace graft {

/// The edges of a typed graph. A *bundle* is all edges of one relation into one target, and is never empty.
struct RelationEdges {
  Index count = 0;  // of the relations
  Csr relations;    // by target, in rising order; an entry's position is its bundle's number
  Csr sources;      // by bundle, sorted

  bool empty() const { return count == 0; }
  Index first_bundle(Index target) const { return static_cast<Index>(relations.offsets[target]); }
  /// The sources in all of the target's bundles.
  std::span<const Index> sources_of(Index target) const {
    return sources.rows_between(first_bundle(target), first_bundle(target + 1));
  }
};

/// The edges of an untyped graph, as those of one relation.
RelationEdges as_one_relation(const Csr& graph);

/// The same edges, where vertex i is `order[i]`.
RelationEdges reorder(const RelationEdges& edges, std::span<const Index> order);

}  // namespace graft
