#pragma once

#include "datasets/src/data/joined_tables.hpp"

namespace graft {

/// Refuses labels that cannot be classes, unless dataset.task insists.
/// `schema` has their task and the number of outputs.
void check_labels(const RawLabels& labels, const DataSchema& schema, const ReadRequest& request);

/// For a regression whose targets are not scaled.
void warn_of_large_targets(const Dataset& dataset);

}  // namespace graft
