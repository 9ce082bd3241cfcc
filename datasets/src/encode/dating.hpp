#pragma once

#include "datasets/src/data/joined_tables.hpp"

/// From the times in a dataset's tables to what the passes at each moment see. It is all for dated labels.
namespace graft {

/// The earliest rows of labels are for training, and the latest for the test.
std::vector<SplitBits> split_labels_by_time(const ReadRequest& request, const Dataset& dataset);

/// Sets the vertices' times. One that no file lists comes about with its first edge.
void date_vertices(JoinedTables& tables, const ReadRequest& request, Dataset& dataset);

/// An edge is there once both its ends are.
inline double time_of(const Edge& edge, const JoinedTables& tables, const Dataset& dataset) {
  return std::max({tables.time_of(edge), dataset.vertex_times[edge.source], dataset.vertex_times[edge.target]});
}

/// What is fitted to the data sees only the rows up to this time, which is no later than any held-out label.
double end_of_fitting(const Dataset& dataset);

/// Once the dataset has its graph: sets its history, and the rest of its TimeSchema.
void take_history(const JoinedTables& tables, const ReadRequest& request, Dataset& dataset);

}  // namespace graft
