#pragma once

#include "datasets/src/data/dataset.hpp"
#include "runtime/src/model/weights_file.hpp"

/// Learned rows in a file of weights, where they are matched to vertices by the user's ids.
namespace graft {

inline constexpr const char* kLearnedRowsName = "embedding.weight";

/// Sets those of the notes.
void note_ids(const Dataset& dataset, WeightNotes& notes);

/// Takes the learned rows out of the weights, in the order of the dataset's vertices. A vertex that they lack gets
/// zeros, with a warning. Throws InputError.
std::shared_ptr<FeatureSource> take_learned_rows(SavedWeights& weights, const Dataset& dataset,
                                                 const std::filesystem::path& origin);

}  // namespace graft
