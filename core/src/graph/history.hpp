#pragma once

#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "core/src/graph/csr.hpp"
#include "core/src/util/archive.hpp"

namespace graft {

/// The time of a row that has none: it is there from the start.
inline constexpr double kUndated = -std::numeric_limits<double>::infinity();
/// That of a row which no label sees.
inline constexpr double kNever = std::numeric_limits<double>::infinity();

/// The edges of a dated graph into some targets. As in RelationEdges, a *bundle* is those of one relation into one
/// target. Here it is in the order of time, and has an edge once for each time that it is listed at.
struct EdgeHistory {
  Csr relations;                    // by target, in rising order; an entry's position is its bundle's number
  Csr sources;                      // by bundle, with the weights; an entry's position is its edge's number
  std::vector<double> times;        // by edge
  std::vector<Index> feature_rows;  // by edge; empty if they have no features

  Index first_bundle(Index target) const { return static_cast<Index>(relations.offsets[target]); }
  /// The number after that of the bundle's last edge that is no later than `time`.
  std::int64_t end_at(Index bundle, double time) const {
    return std::upper_bound(times.begin() + sources.offsets[bundle], times.begin() + sources.offsets[bundle + 1],
                            time) -
           times.begin();
  }
  float weight(std::int64_t edge) const { return sources.weights.empty() ? 1 : sources.weights[edge]; }

  /// The history whose target i is `targets[i]`.
  EdgeHistory of(std::span<const GlobalId> targets) const;
  /// Each edge from its target to its source, all in one relation. This one must have a row for every vertex.
  EdgeHistory reversed() const;
  /// Puts each bundle in the order of time, source and weight.
  void sort();
  /// Calls `is_removed(bundle, edge, before)` on each edge in turn. `before` is the last of its bundle that has stayed,
  /// or -1.
  void remove_if(const std::function<bool(Index, std::int64_t, std::int64_t)>& is_removed);
};

void fields(auto& archive, MaybeConst<EdgeHistory> auto& self) {
  archive(self.relations.offsets, self.relations.columns, self.sources.offsets, self.sources.columns,
          self.sources.weights, self.times, self.feature_rows);
}

}  // namespace graft
