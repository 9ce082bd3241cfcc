#pragma once

#include <vector>

#include "datasets/src/data/read_request.hpp"
#include "datasets/src/data/tables.hpp"

namespace graft {

/// A dataset's Tables as one graph, in which the vertices of each table follow those of the one before. Nothing is
/// encoded, split or merged yet.
struct JoinedTables {
  Origin origin;
  GraphTypes types;

  VertexIds ids;
  bool ids_are_positions = false;
  std::vector<Index> vertex_types;
  std::vector<FeatureColumns> features;  // by VertexTable
  std::vector<bool> are_open;            // likewise
  std::vector<double> vertex_times;      // empty if they have none

  EdgeList edges;
  FeatureColumns edge_features;
  RawLinks links;
  bool sends_both_ways = false;  // a model gets the reverses of the edges for the messages alone

  RawLabels labels;
  std::vector<SplitBits> splits;
  Subjects subjects;  // of those two, unless they have a row for each vertex

  ReadingLog log;

  bool has_features() const { return types.have_own_columns || !features.front().empty(); }
  /// An import has put its types' columns side by side, in one table.
  bool has_table_for_each_type() const { return types.have_own_columns && !origin.imported; }
  /// Its own, which may be before that of one of its ends.
  double time_of(const Edge& edge) const { return links.times.empty() ? kUndated : links.times[edge.row]; }
  std::vector<EdgeList*> edge_lists() { return links.lists_beside(edges); }
};

}  // namespace graft
