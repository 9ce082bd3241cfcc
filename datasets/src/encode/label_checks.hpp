#pragma once

#include "datasets/src/data/raw_dataset.hpp"

namespace graft {

/// Refuses labels that cannot be classes, unless dataset.task insists, and warns of those that look like mistakes.
/// `schema` has their task and the number of outputs.
void check_labels(const RawLabels& labels, const DataSchema& schema, const ReadRequest& request);

}  // namespace graft
