#pragma once

#include <span>

#include "datasets/src/data/read_request.hpp"
#include "datasets/src/encode/encoder.hpp"

namespace graft {

/// Gives encodings that have just been fitted the shares of their own table.
void record_shares(std::span<const CellCounts> by_column, Encodings& encodings);

/// A prediction gets an InputError for the columns of which far more cells are empty, or have no known category, than
/// in training: the model would read them as values that the rows do not have. Each of the store's files is judged by
/// itself, so that a few added rows do not hide among the old ones.
void compare_with_training(const CellStore& store, const CountsByFile& counts, const Encodings& trained,
                           const ReadRequest& request);

}  // namespace graft
