#pragma once

#include "datasets/src/data/raw_dataset.hpp"

namespace graft {

bool is_link_task(const RawDataset& raw, const ReadRequest& request);

/// Gives the dataset its pairs, and leaves in `raw` only the edges that may carry messages. A graph to predict on has
/// no split but the one that its files give. Throws InputError.
void take_links(RawDataset& raw, const ReadRequest& request, Dataset& dataset);

}  // namespace graft
