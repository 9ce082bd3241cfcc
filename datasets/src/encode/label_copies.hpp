#pragma once

#include "datasets/src/data/joined_tables.hpp"

namespace graft {

/// Throws InputError for a column that would give the model its answers: one whose values stand one to one for the
/// classes, or are the targets in other units. It may be of the labelled vertices, or of a type that has a row for each
/// of them. A column that the user has listed, or has given a kind, is a feature all the same.
void refuse_label_copies(const JoinedTables& tables, const ReadRequest& request, const Dataset& dataset);

}  // namespace graft
