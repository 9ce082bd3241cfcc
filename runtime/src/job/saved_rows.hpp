#pragma once

#include "datasets/src/data/dataset.hpp"
#include "runtime/src/model/weights_file.hpp"

/// Learned rows in a file of weights, where they are matched to vertices by the user's ids.
namespace graft {

inline constexpr const char* kLearnedRowsName = "embedding.weight";

/// All that weights note of the dataset that they are trained on, but for its schema and the keys.
WeightNotes notes_of_training(const Dataset& dataset);

/// The hash of a checkpoint's file of learned rows, or 0 if the file is missing or damaged.
std::uint64_t hash_of_rows_file(const std::filesystem::path& path);

/// Takes the learned rows out of the weights, in the order of the dataset's vertices. A vertex that they lack gets
/// zeros, with a warning. Throws InputError.
std::shared_ptr<FeatureSource> take_learned_rows(SavedWeights& weights, const Dataset& dataset,
                                                 const std::filesystem::path& origin);

}  // namespace graft
