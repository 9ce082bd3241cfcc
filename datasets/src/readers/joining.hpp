#pragma once

#include "datasets/src/data/joined_tables.hpp"

namespace graft {

JoinedTables join(Tables tables, const Location& where);

/// Numbers the relations as the weights do, if those have any.
void adopt_relations(const ReadRequest& request, JoinedTables& tables);

}  // namespace graft
