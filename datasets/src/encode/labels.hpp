#pragma once

#include "datasets/src/data/raw_dataset.hpp"

namespace graft {

/// Decides the task, and checks the labels against it. Sets the dataset's labels, and its schema's outputs.
void interpret_labels(RawLabels labels, const ReadRequest& request, Dataset& dataset);

/// Of a regression's training split.
TargetScale fit_target_scale(const Dataset& dataset);

}  // namespace graft
