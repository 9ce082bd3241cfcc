#pragma once

#include <vector>

#include "datasets/src/data/dataset.hpp"

/// What is said of vertices here holds for any rows of labels.
namespace graft {

/// Puts each labelled vertex into one split, by dataset.split.method.
std::vector<SplitBits> draw_split(const Dataset& dataset, const SplitOptions& options);

/// Where the splits lack a validation, moves a small part of the training there. Returns whether it did.
bool draw_validation(const SplitOptions& options, Dataset& dataset);

/// Throws InputError if a vertex is in two splits.
void refuse_overlap(const Dataset& dataset, const Location& where);

/// Takes the vertices that weights were trained on out of the held-out splits, and those that they were validated on
/// out of the test split. Each goes back to the split that it was in, or else into none. Returns their number.
std::int64_t keep_seen_out_of_test(const SeenInTraining& seen, bool may_return_to_split, Dataset& dataset);

/// For weights that do not record what they have seen, and were trained on another split. Throws InputError, with the
/// `remedy`, if this one is drawn in a way that may have moved vertices.
void refuse_unknown_overlap(const Dataset& dataset, const SplitOptions& options, const Location& where,
                            const std::string& remedy);

/// Takes the unlabelled vertices out of the splits, and counts the rest into the dataset's info. Returns how many it
/// took out.
std::int64_t count_splits(Dataset& dataset);

/// Warns of counted splits that cannot do their job.
void warn_of_splits(const Dataset& dataset, const DatasetOptions& options);

}  // namespace graft
