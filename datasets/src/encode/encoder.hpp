#pragma once

#include <memory>
#include <vector>

#include "datasets/src/data/cell_store.hpp"
#include "datasets/src/data/column_encoding.hpp"
#include "datasets/src/data/features.hpp"

namespace graft {

/// The features of all rows; null if the encodings give none. The store has each of their columns under its name.
/// Vertex v has the row `order[v]`, or row v if there is no order.
std::shared_ptr<FeatureSource> encode_cells(CellStore& store, const Encodings& encodings,
                                            std::vector<Index> order = {});

}  // namespace graft
