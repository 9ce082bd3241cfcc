#pragma once

#include "datasets/src/readers/dataset_files.hpp"
#include "datasets/src/readers/labels/label_table.hpp"

namespace graft {

/// A column of labels in a plain graph's table of edges. That table is then read twice: without the column as the
/// graph, and as a table of labelled pairs.
class EdgeLabels {
 public:
  using Opener = Table (*)(const std::filesystem::path&, const DatasetOptions&, const VertexIds& known);

  /// None unless dataset.columns.label is such a column.
  static std::optional<EdgeLabels> find(const ReadRequest& request, const DatasetFiles& files, Opener open);

  ReadRequest request_for_graph() const;
  /// After the graph.
  void read(Tables& tables) const;

 private:
  EdgeLabels(ReadRequest request, Opener open) : request_(std::move(request)), open_(open) {}

  ReadRequest request_;
  Opener open_;
  LabelOptions labels_;
  std::vector<LabelFile> files_;
  bool is_weight_by_name_ = false;
};

}  // namespace graft
