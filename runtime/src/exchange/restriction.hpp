#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "runtime/src/exchange/edge_filter.hpp"

/// A pass may be a *restriction* of a planned schedule. From its targets, the rows that each step needs are marked
/// along the transposed exchange, through the edges that a filter keeps. Only those are computed and sent. Replicas,
/// relays and partial sums all stay valid, and which vertices are marked on any rank does not depend on the plan.
namespace graft {

/// What one rank asks of a pass.
struct PassScope {
  /// Rows of the planned *result*, in any order: of the table of pairs if there is one, and else of the last hop.
  std::vector<Index> targets;
  /// Its hidden edges are those that this rank knows of.
  EdgeFilter filter;
  bool hides_edges = false;  // on any rank
  /// Whether a mean over the vertices reads them all, and not only the marked ones.
  bool has_whole_statistics = false;
  /// In a dated graph: those of all ranks' targets. Each has rows of its own, which lie side by side in the one pass.
  std::vector<double> moments;
  std::vector<Index> moments_of_targets;  // as positions among those; empty if there is only one
};

/// All lists of rows here have their positions in the planned schedule.
struct Restriction {
  std::vector<Index> rows;  // the inputs of the first hop
  std::vector<Step> steps;
  std::vector<std::optional<Multiplicities>> multiplicities;  // by step
  std::vector<Index> results;                                 // in rising order, for each moment
  std::vector<Index> targets;                                 // by target of the scope: its position among the results
  std::vector<Index> learned_rows;                            // the inputs of the lookup, in rising order
  std::map<int, std::vector<Index>> edges;                    // of the steps that read the edges' features
  std::vector<HiddenEdge> hidden;                             // all ranks'

  bool has_moments = false;     // and so the members below
  std::vector<double> moments;  // by row
  /// In place of `edges`: each block and outgoing Gather, with the history's edges for its columns.
  std::map<int, std::array<Gather, 2>> dated_edges;
};

/// One restriction with the rows of all `parts`, which are of a schedule with so many `hops`, and lack their lookups.
/// Each level still starts with the rows of the next, and a peer gets one message in each stage.
Restriction side_by_side(const std::vector<Restriction>& parts, int hops);

}  // namespace graft
