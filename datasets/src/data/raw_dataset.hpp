#pragma once

#include <limits>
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

/// Of the arrays that `import` writes. Version 2 adds encodings, sparse features, the edges' features, pairs and types,
/// and version 3 the marks both_ways, from_tables and split_by_time.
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

/// What the files say about a link task's split.
struct RawLinks {
  /// The time of an edge that has none: it is there from the start.
  static constexpr double kUndated = -std::numeric_limits<double>::infinity();

  std::array<std::optional<EdgeList>, kSplits.size()> positives;
  std::array<std::optional<EdgeList>, kSplits.size()> negatives;
  std::optional<EdgeList> non_edges;  // the rows among the edges that are labelled as no link; they share the next two
  std::vector<SplitBits> splits;      // by the row of an edge, from a column
  std::vector<double> times;          // likewise
  bool has_named_times = false;       // a key names a column of them, so they must be used
  std::vector<Choice> found_times;    // the columns of them that no key names
  bool were_split_by_time = false;    // at an import, so that a held-out pair may repeat an earlier one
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
  bool ids_are_positions = false;
  bool is_imported = false;     // by graft import
  bool is_from_tables = false;  // so Graft prepares it, where it takes arrays as given
  bool is_undirected = false;   // its edges have their reverses, and a second time would count their weights twice
  Undirected direction = Undirected::off;  // as it is set, chosen, or marked at an import
  bool sends_both_ways = false;            // a model gets the reverses of its edges for the messages alone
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
  ReadingLog log;

  /// The edges, and each list of pairs that it has.
  std::vector<EdgeList*> edge_lists() {
    std::vector<EdgeList*> all{&edges};
    const auto add = [&](std::optional<EdgeList>& list) {
      if (list) all.push_back(&*list);
    };
    std::ranges::for_each(links.positives, add);
    std::ranges::for_each(links.negatives, add);
    add(links.non_edges);
    return all;
  }
};

struct ReadRequest {
  /// Only a model gets the reverse edges that do nothing but carry messages.
  enum Destination : std::uint8_t { kModel, kImport, kDescription };

  DatasetOptions options;
  Requires required = Requires::topology;
  DataSchema trained;
  bool only_evaluates = false;    // the labels are for scoring the trained weights
  bool learns_rows = false;       // so the model needs no features
  bool model_reads_edges = true;  // their features, as far as can be told before it runs
  bool runs_weights = false;      // as they are, to predict or to evaluate
  Destination destination = kModel;
  std::shared_ptr<const SeenInTraining> seen;                        // by the trained weights
  std::shared_ptr<ReadingLog> log = std::make_shared<ReadingLog>();  // which its copies share

  /// The files may also say so.
  bool asks_for_links() const { return options.task.value_or(trained.task) == LabelKind::link; }
  bool has_trained_schema() const { return trained.outputs > 0; }
  bool encodes_vertices(bool of_table) const {
    return !trained.features_are_degrees && (encodes(of_table) || !trained.encodings.empty());
  }
  /// Weights that were trained without the edges' features go on without them.
  bool reads_edge_features() const {
    return options.edge_features && (!has_trained_schema() || trained.edge_features > 0);
  }
  bool encodes_edges(bool of_table) const {
    return reads_edge_features() && (encodes(of_table && model_reads_edges) || !trained.edge_encodings.empty());
  }

 private:
  bool encodes(bool of_table) const {
    const EncodeScope scope = options.encode.scope;
    return scope == EncodeScope::all || (scope == EncodeScope::tables && of_table && !has_trained_schema());
  }
};

}  // namespace graft
