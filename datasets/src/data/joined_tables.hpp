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

  EdgeList edges;
  FeatureColumns edge_features;
  RawLinks links;
  bool sends_both_ways = false;  // a model gets the reverses of the edges for the messages alone

  RawLabels labels;
  std::vector<SplitBits> splits;

  ReadingLog log;

  bool has_features() const { return types.have_own_columns || !features.front().empty(); }
  /// An import has put its types' columns side by side, in one table.
  bool has_table_for_each_type() const { return types.have_own_columns && !origin.imported; }
  std::vector<EdgeList*> edge_lists() { return links.lists_beside(edges); }
};

}  // namespace graft
