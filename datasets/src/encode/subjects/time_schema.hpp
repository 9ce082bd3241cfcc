#pragma once

#include "datasets/src/data/joined_tables.hpp"

namespace graft {

/// Once a dataset with dated labels has its history: fits its TimeSchema or takes the trained one, and counts its
/// moments.
void settle_time_schema(const JoinedTables& tables, const ReadRequest& request, Dataset& dataset);

}  // namespace graft
