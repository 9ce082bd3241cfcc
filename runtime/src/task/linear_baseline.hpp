#pragma once

#include <vector>

#include "datasets/src/data/dataset.hpp"
#include "runtime/src/task/metrics.hpp"

namespace graft {

/// The metrics of a linear model of each vertex's own features, on the held-out splits. A pair has those of both
/// ends, and a bias for each. Where those are degrees, or
/// there are none, it knows only how common each class is, or the mean. Its time and memory are bounded: of a large
/// split it takes a sample, which depends on the ids alone. Empty without labels to train on.
std::vector<Figure> linear_baseline(const Dataset& dataset, const Metrics& metrics);

}  // namespace graft
