#pragma once

#include "datasets/src/data/joined_tables.hpp"

namespace graft {

/// Keeps the labels of pairs from reaching their own predictions. It takes the held-out pairs out of the edges, and
/// lets a dated pair's own edges and rows come about just after its label. The passes hide the undated pairs that they
/// train on. `splits` are by row of the dataset's subjects.
void hold_out_labelled_pairs(JoinedTables& tables, std::span<const SplitBits> splits, Dataset& dataset);

/// Whether an edge joins the ends of a row of the dataset's subjects, in either direction.
inline bool is_an_edge(const Dataset& dataset, Index row) {
  const Index source = dataset.subjects.vertices[row];
  const Index target = dataset.subjects.targets[row];
  return dataset.graph.find(target, source) >= 0 || dataset.graph.find(source, target) >= 0;
}

/// Whether that holds for any row of undated pairs.
bool has_labels_on_edges(const Dataset& dataset);

}  // namespace graft
