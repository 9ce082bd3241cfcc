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

/// What the reader of a format finds, before any of it is interpreted.
namespace graft {

/// Of the arrays that `import` writes. Version 2 adds encodings, sparse features, the edges' features, pairs and types.
inline constexpr std::int64_t kPlainVersion = 2;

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

/// What the files say about a link task's split.
struct RawLinks {
  std::array<std::optional<EdgeList>, kSplits.size()> positives;
  std::array<std::optional<EdgeList>, kSplits.size()> negatives;
  std::vector<SplitBits> splits;  // by the row of an edge, from a column
  std::vector<double> times;      // likewise
};

/// One type's own features, or the cells that become them.
struct RawColumns {
  std::shared_ptr<FeatureSource> features;
  std::shared_ptr<CellStore> cells;
};

struct RawDataset {
  std::string format;
  VertexIds ids;
  EdgeList edges;
  bool has_reverses =
      false;  // an import or the format has added them, and a second time would count their weights twice
  std::shared_ptr<FeatureSource> features;
  std::vector<std::string> feature_names;
  std::vector<std::string> feature_keys;  // what dataset.columns.ignore calls each; empty if it cannot name them
  bool features_are_plain = false;
  std::shared_ptr<CellStore> cells;            // in place of the features, if those are to be encoded
  std::vector<Index> rows_of_cells;            // by vertex; empty if they are in order
  std::vector<std::string> possible_features;  // columns and arrays that were not read, and may be meant as features
  std::shared_ptr<FeatureSource> edge_features;
  std::shared_ptr<CellStore> edge_cells;
  bool edge_features_are_flat = false;
  std::optional<DataSchema> imported;  // the encodings that an import has applied
  RawLabels labels;
  RawLinks links;
  std::vector<SplitBits> splits;           // empty if the files have none
  std::vector<std::string> column_names;   // of all its tables
  std::vector<std::string> unread_tables;  // in its folder, if none is the vertices'

  GraphTypes types;
  std::vector<Index> vertex_types;
  std::vector<RawColumns> columns_of_types;  // in place of the features; each type's vertices then follow each other
};

struct ReadRequest {
  DatasetOptions options;
  Requires required = Requires::topology;
  DataSchema trained;
  bool only_evaluates = false;  // the labels are for scoring the trained weights

  bool learns_rows = false;  // so the model needs no features

  /// The files may also say so.
  bool asks_for_links() const { return options.task.value_or(trained.task) == LabelKind::link; }
  bool encodes_vertices() const {
    return !trained.features_are_degrees && (options.encode.is_on || !trained.encodings.empty());
  }
  /// Weights that were trained without the edges' features go on without them.
  bool reads_edge_features() const {
    return options.edge_features && (trained.outputs == 0 || trained.edge_features > 0);
  }
  bool encodes_edges() const {
    return reads_edge_features() && (options.encode.is_on || !trained.edge_encodings.empty());
  }
};

}  // namespace graft
