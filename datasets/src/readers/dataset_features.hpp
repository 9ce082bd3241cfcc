#pragma once

#include <span>

#include "datasets/src/data/joined_tables.hpp"

/// From what the readers found to a dataset's features. Encodings come from the weights, or else are fitted to all
/// that `splits`, which may be empty, does not hold out.
namespace graft {

/// Leaves a dataset that has none without them.
void take_features(JoinedTables& tables, const ReadRequest& request, std::span<const SplitBits> splits,
                   Dataset& dataset);

void take_edge_features(JoinedTables& tables, const ReadRequest& request, std::span<const SplitBits> splits,
                        Dataset& dataset);

/// Refuses names under dataset.encode that are of no column which is encoded.
void require_encoded_columns(const JoinedTables& tables, const ReadRequest& request);

}  // namespace graft
