#pragma once

#include <vector>

#include "datasets/src/data/cell_store.hpp"
#include "datasets/src/data/column_encoding.hpp"

namespace graft {

/// The most features that one column of categories or of text gives.
inline constexpr std::int64_t kWidestForVertices = 1024;
inline constexpr std::int64_t kWidestForEdges = 64;  // whose features are held dense

/// An encoding for each column, from the cells of the rows that are `fitted` alone.
Encodings fit_encodings(CellStore& store, const std::vector<bool>& fitted, std::int64_t widest);

}  // namespace graft
