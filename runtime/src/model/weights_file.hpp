#pragma once

#include <filesystem>
#include <vector>

#include "core/src/io/safetensors.hpp"
#include "datasets/src/data/data_schema.hpp"

/// docs/files.md has the format.
namespace graft {

struct SavedWeights {
  std::vector<NamedTensor> tensors;
  WeightNotes notes;
};

/// Throws InputError if the file fails its checksum.
SavedWeights read_weights(const std::filesystem::path& path);
void write_weights(const std::filesystem::path& path, SavedWeights weights);

/// Those of model.init_from, or else only the notes of a given model's own; both may be empty.
SavedWeights weights_of(const ModelOptions& model);

/// Gives `config` the keys that those record, if any; see `inherit_keys`.
void inherit_from_weights(Config& config);

}  // namespace graft
