#pragma once

#include "datasets/src/data/joined_tables.hpp"

/// From the times in a dataset's tables to what the passes at each moment see. It is for dated labels, and for links
/// that are split by time.
namespace graft {

/// The earliest rows of labels are for training, and the latest for the test.
std::vector<SplitBits> split_labels_by_time(const ReadRequest& request, const Dataset& dataset);

/// Sets the vertices' times, and the end of the fitting. One that no file lists comes about with its first edge.
void date_vertices(JoinedTables& tables, const ReadRequest& request, Dataset& dataset);

/// An edge is there once both its ends are.
inline double time_of(const Edge& edge, const JoinedTables& tables, const Dataset& dataset) {
  return std::max({tables.time_of(edge), dataset.vertex_times[edge.source], dataset.vertex_times[edge.target]});
}

/// Before a link task's split: moves each edge's time to when both its ends are there.
void date_links_by_their_ends(JoinedTables& tables, Dataset& dataset);

/// Once the dataset has its graph: sets its history, and the rest of its TimeSchema or the times of its positives.
void take_history(const JoinedTables& tables, const ReadRequest& request, Dataset& dataset);

}  // namespace graft
