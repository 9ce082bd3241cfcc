#pragma once

#include "datasets/src/data/joined_tables.hpp"

namespace graft {

/// Decides the task, and checks the labels against it. Sets the dataset's labels, and its schema's outputs.
void interpret_labels(RawLabels labels, const ReadRequest& request, Dataset& dataset);

/// The mean and deviation of a regression's targets in the training split.
TargetScale fit_target_scale(const Dataset& dataset);

}  // namespace graft
