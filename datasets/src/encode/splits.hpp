#pragma once

#include <vector>

#include "datasets/src/data/dataset.hpp"

namespace graft {

/// Puts each labelled vertex into one split, by dataset.split.method.
std::vector<SplitBits> draw_split(const Dataset& dataset, const SplitOptions& options);

/// Takes the unlabelled vertices out of the splits, and counts the rest into the dataset's info. Returns how many it
/// took out.
std::int64_t count_splits(Dataset& dataset);

/// Warns of counted splits that cannot do their job.
void warn_of_splits(const Dataset& dataset, const DatasetOptions& options);

}  // namespace graft
