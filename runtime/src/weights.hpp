#pragma once

#include <filesystem>
#include <vector>

#include <graft/core/safetensors.hpp>

namespace graft {

class Model;

/// The model's parameters, under the names of PyTorch's state_dict().
std::vector<NamedTensor> export_weights(const Model& model);

/// Throws InputError, naming `origin`, unless `weights` are exactly the model's parameters, and finite.
void import_weights(Model& model, const std::vector<NamedTensor>& weights, const std::filesystem::path& origin);

}  // namespace graft
