#pragma once

#include "datasets/src/data/dataset.hpp"

namespace graft {

/// From a dataset's positives. In a typed graph, a relation's sides are the types that its pairs have there. An untyped
/// one has two sides if no vertex is both a source and a target.
LinkDomain find_domain(const Dataset& dataset);

}  // namespace graft
