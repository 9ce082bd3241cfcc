#pragma once

#include "datasets/src/data/dataset.hpp"
#include "datasets/src/data/joined_tables.hpp"

namespace graft {

/// From a dataset's positives. In a typed graph, a relation's sides are the types that its pairs have there. An untyped
/// one has two sides if no vertex is both a source and a target.
/// Throws InputError if that leaves the side of a vertex in doubt.
LinkDomain find_domain(const Dataset& dataset, const JoinedTables& tables, const ReadRequest& request);

}  // namespace graft
