#pragma once

#include "datasets/src/data/joined_tables.hpp"

namespace graft {

/// Checks the negatives that are given, and draws one for each held-out positive of a split that has none. A drawn one
/// is any source and candidate without an edge in either direction. Throws InputError.
void settle_negatives(const RawLinks& given, const ReadRequest& request, Dataset& dataset);

}  // namespace graft
