#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "datasets/src/data/cell_store.hpp"
#include "datasets/src/data/dataset.hpp"
#include "datasets/src/data/edge_list.hpp"
#include "datasets/src/data/vertex_ids.hpp"

/// What the reader of any format returns: tables of vertices, tables of edges, and a table of labels.
namespace graft {

/// The version of the arrays that `import` writes. Version 2 adds encodings, sparse features, the edges' features,
/// pairs and types, and version 3 times, label_index and the marks both_ways, from_tables and split_by_time.
inline constexpr std::int64_t kPlainVersion = 3;

inline constexpr std::array<const char*, kSplits.size()> kMaskNames{"train_mask", "val_mask", "test_mask"};

struct RawLabels {
  std::string origin;
  std::int64_t width = 0;           // 0 if there are none
  std::vector<float> values;        // NaN where a cell is empty
  std::vector<std::string> names;   // of the classes that one column counts, or of several columns
  std::vector<std::int64_t> lines;  // by vertex, if they come from text
  std::optional<LabelKind> task;    // if the file tells
  bool are_settled = false;         // Graft made or imported them, so they are not refused for looking unlike classes
  std::set<std::string> unlabelled_found;  // the values of dataset.unlabelled that a reader has met
  std::string likeliest_column;            // for the message, if there are none

  Location place_of(std::int64_t row) const { return {origin, lines.empty() ? 0 : lines[row]}; }
};

/// What the files say about the edges' times, and about a link task's split.
struct RawLinks {
  std::array<std::optional<EdgeList>, kSplits.size()> positives;
  std::array<std::optional<EdgeList>, kSplits.size()> negatives;
  std::optional<EdgeList> non_edges;  // the rows among the edges that are labelled as no link; they share the next two
  std::vector<SplitBits> splits;      // by the row of an edge, from a column
  std::vector<double> times;          // likewise
  bool has_named_times = false;       // a key names a column of them, so they must be used
  std::vector<Choice> found_times;    // the columns of them that no key names
  bool were_split_by_time = false;    // at an import, so that a held-out pair may repeat an earlier one

  /// `edges`, and then each list of pairs that it has.
  std::vector<EdgeList*> lists_beside(EdgeList& edges);
};

/// The features of a table's rows: their values, or the cells that are still to be encoded.
struct FeatureColumns {
  std::shared_ptr<FeatureSource> values;
  std::vector<std::string> names;
  std::vector<std::string> keys;  // what dataset.columns.ignore calls each; empty if it cannot name them
  bool are_plain = false;         // the values are the plain form's x.npy, which another host may have a copy of
  bool are_flat = false;          // the values are an array of one dimension
  std::shared_ptr<CellStore> cells;
  std::vector<Index> rows_of_cells;  // by vertex; empty if they are in order

  bool empty() const { return !values && !cells; }
  Index row_of_cells(Index vertex) const { return rows_of_cells.empty() ? vertex : rows_of_cells[vertex]; }
};

/// Vertices that have the same columns, numbered from 0.
struct VertexTable {
  std::string type;  // empty for the one table of a plain graph
  VertexIds ids;
  bool ids_are_positions = false;
  FeatureColumns features;
  bool is_open = false;       // no file lists them, so they are those that other tables name
  std::vector<double> times;  // empty if they have none
};

/// Edges from the rows of one VertexTable to those of another. An edge may repeat.
struct RelationTable {
  Relation relation;  // without a name for the one table of a plain graph
  EdgeList edges;
  FeatureColumns features;
  RawLinks links;

  /// The edges, and each list of pairs that it has.
  std::vector<EdgeList*> edge_lists() { return links.lists_beside(edges); }
};

/// Without `subjects`, it has a row for each vertex of one VertexTable.
struct LabelTable {
  RawLabels labels;
  std::vector<SplitBits> splits;  // empty if the files have none
  Index type = 0;
  Subjects subjects;
  Index target_type = 0;  // of pairs
};

/// What a reader knows of the files, besides their content.
struct Origin {
  std::string format;           // for a person
  bool is_from_tables = false;  // so Graft prepares it, where it takes arrays as given
  bool is_imported = false;     // by graft import
  bool is_dated = false;        // the labels are, or were when the weights were trained
  /// What dataset.undirected=auto means. A table lists a tie once, whichever way the messages should go, where an array
  /// has the edges that its maker meant.
  Undirected direction = Undirected::off;
  bool is_undirected = false;          // the edges have their reverses, and more would count their weights twice
  bool has_read_pair_files = false;    // those of dataset.val_edges and the like
  std::optional<DataSchema> imported;  // the encodings that an import has applied

  std::vector<std::string> column_names;    // of all its tables
  std::vector<std::string> unread_tables;   // in its folder, if none is the vertices'
  std::vector<std::string> text_columns;    // that were not read, and may be meant as features
  std::vector<std::string> unknown_arrays;  // likewise
};

struct Tables {
  Origin origin;
  std::vector<VertexTable> vertices;
  std::vector<RelationTable> relations;
  LabelTable labels;
  /// The types that a column or an array tells apart within the tables of a plain graph.
  GraphTypes types;
  std::vector<Index> vertex_types;

  /// A plain graph has one table of each kind.
  static Tables plain(Origin origin) { return {std::move(origin), {VertexTable()}, {RelationTable()}}; }
  bool is_plain() const { return vertices.size() == 1 && vertices.front().type.empty(); }
  VertexTable& vertex_table() { return vertices.front(); }
  RelationTable& edge_table() { return relations.front(); }

  /// Takes the labels of the table of vertices that was added last, if it has any. Throws InputError for a second.
  void add_labels(LabelTable table, const Location& where);
};

}  // namespace graft
