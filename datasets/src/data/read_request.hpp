#pragma once

#include <memory>

#include "core/src/config/dataset_options.hpp"
#include "datasets/src/data/dataset.hpp"
#include "datasets/src/data/reading_log.hpp"

namespace graft {

class AddedRows;

/// How a dataset is to be read, and what for.
struct ReadRequest {
  /// Only a model gets the reverse edges that do nothing but carry messages.
  enum Destination : std::uint8_t { kModel, kImport, kDescription };

  DatasetOptions options;
  Requires required = Requires::topology;
  DataSchema trained;
  bool only_evaluates = false;     // the labels are for scoring the trained weights
  bool learns_rows = false;        // so the model needs no features
  bool model_reads_edges = true;   // their features, as far as can be told before it runs
  bool adds_time_features = true;  // not to a model whose width is fixed
  bool runs_weights = false;       // as they are, to predict or to evaluate
  Destination destination = kModel;
  std::shared_ptr<const SeenInTraining> seen;                        // by the trained weights
  std::shared_ptr<ReadingLog> log = std::make_shared<ReadingLog>();  // which its copies share

  // These are for a prediction.
  std::shared_ptr<AddedRows> added;  // may be null
  std::vector<std::string> changed_columns;

  // A reader sets these in its copy, once it has seen the labels' header.
  bool dates_labels = false;
  bool labels_pairs = false;

  bool is_about_pairs() const { return labels_pairs || asks_for_links(); }
  /// Weights whose labels had none go on without them.
  bool reads_times() const {
    return !runs_weights || !has_trained_schema() || trained.is_link() || trained.times.is_dated;
  }
  bool predicts() const { return runs_weights && required == Requires::features; }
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
