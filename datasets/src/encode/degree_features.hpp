#pragma once

#include "datasets/src/data/dataset.hpp"

namespace graft {

/// Gives a dataset that has its graph and no features those of each vertex's own degrees: the logarithms of both, and
/// the in-degree's power of two as a category. Nothing is fitted.
void use_degrees_as_features(Dataset& dataset, const DatasetOptions& options);

}  // namespace graft
