#pragma once

#include "datasets/src/data/joined_tables.hpp"

namespace graft {

bool is_link_task(const JoinedTables& tables, const ReadRequest& request);

/// Gives the dataset its pairs, and leaves in `tables` only the edges that may carry messages. A graph to predict on
/// has no split but the one that its files give. Throws InputError.
void take_links(JoinedTables& tables, const ReadRequest& request, Dataset& dataset);

}  // namespace graft
