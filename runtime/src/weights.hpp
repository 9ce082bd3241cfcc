#pragma once

#include <filesystem>
#include <vector>

#include <graft/core/safetensors.hpp>
#include <graft/datasets/vocabulary.hpp>

namespace graft {

class Model;

struct SavedWeights {
  std::vector<NamedTensor> tensors;
  Vocabulary vocabulary;  // without outputs if another program wrote the file
};

SavedWeights read_weights(const std::filesystem::path& path);
void write_weights(const std::filesystem::path& path, SavedWeights weights);

/// The model's parameters and buffers, under the names of PyTorch's state_dict().
std::vector<NamedTensor> export_weights(const Model& model);

/// Throws InputError, naming `origin`, unless `weights` are exactly the model's, and finite.
void import_weights(Model& model, const std::vector<NamedTensor>& weights, const std::filesystem::path& origin);

}  // namespace graft
