#pragma once

#include <memory>
#include <vector>

#include "datasets/src/data/cell_store.hpp"
#include "datasets/src/data/column_encoding.hpp"
#include "datasets/src/data/features.hpp"

namespace graft {

/// What one column's cells were like.
struct CellCounts {
  std::int64_t rows = 0;
  std::int64_t empty = 0;
  std::int64_t other = 0;  // with none of the encoding's categories
  std::string first_other;
};

/// By the store's file, and by encoding.
using CountsByFile = std::vector<std::vector<CellCounts>>;

struct EncodedCells {
  std::shared_ptr<FeatureSource> features;  // of all rows; null if the encodings give none
  CountsByFile counts;
};

/// The store has each of the encodings' columns under its name. Vertex v has the row `order[v]`, or row v if there is
/// no order.
EncodedCells encode_cells(CellStore& store, const Encodings& encodings, std::vector<Index> order = {});

}  // namespace graft
