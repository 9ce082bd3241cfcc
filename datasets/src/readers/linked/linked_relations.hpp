#pragma once

#include "datasets/src/data/read_request.hpp"
#include "datasets/src/data/tables.hpp"

namespace graft {

/// Adds the relations that dataset.relations names to `tables` that have their types. The request has the files and
/// the keys of its relations filled in.
void read_relations(const ReadRequest& request, Tables& tables);

}  // namespace graft
