#pragma once

#include <vector>

#include "datasets/src/data/cell_store.hpp"
#include "datasets/src/data/column_encoding.hpp"

namespace graft {

/// The most features that one column of categories or of text gives.
inline constexpr std::int64_t kWidestForVertices = 1024;
inline constexpr std::int64_t kWidestForEdges = 64;  // whose features are held dense

/// An encoding for each column, from the cells of the rows that are `fitted` alone. Of a long column, the kind is
/// judged by the cells of the rows with the lowest `lots`, which are hashes that do not depend on the order of the
/// rows. The table counts as having so many `rows`. A column with a date after the `last_day` tells of the future, and
/// is left out unless the user has asked for it.
Encodings fit_encodings(CellStore& store, const std::vector<bool>& fitted, std::span<const std::uint32_t> lots,
                        std::int64_t widest, std::int64_t rows, double last_day);

}  // namespace graft
