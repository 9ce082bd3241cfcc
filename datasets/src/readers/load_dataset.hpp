#pragma once

#include "datasets/src/data/joined_tables.hpp"

namespace graft {

/// Reads and checks a dataset in any format of docs/data.md. `trained`, if it has outputs, is the schema of the
/// weights that will run on it.
Dataset load_dataset(const DatasetOptions& options, Requires required, const DataSchema& trained = {});

// Its stages.

/// Finds the format, calls its reader, and joins the tables.
JoinedTables read_tables(const ReadRequest& asked);

/// Everything of a Dataset but its graph: the task, the checked labels and features, and the split. It uses `tables`
/// up, but for its edges.
Dataset interpret_vertices(JoinedTables& tables, const ReadRequest& request);
/// The same, and the graph. A dataset without features is left so.
Dataset interpret(JoinedTables tables, const ReadRequest& request);

}  // namespace graft
