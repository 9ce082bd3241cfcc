#pragma once

#include "datasets/src/data/dataset.hpp"

namespace graft {

/// A small graph to test models on: directed and weighted, with hubs, self loops and isolated vertices, and with the
/// training vertices in one corner.
Dataset awkward_dataset();

}  // namespace graft
