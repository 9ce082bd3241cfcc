#pragma once

#include <filesystem>
#include <vector>

#include "core/src/io/safetensors.hpp"

namespace graft {

class Model;

/// The model's parameters and buffers, under the names of PyTorch's state_dict().
std::vector<NamedTensor> export_weights(const Model& model);
/// The two halves of that, in their order.
std::vector<NamedTensor> export_parameters(const Model& model);
std::vector<NamedTensor> export_buffers(const Model& model);

/// Throws InputError, naming `origin`, unless `weights` are exactly the model's, and finite.
void import_weights(Model& model, const std::vector<NamedTensor>& weights, const std::filesystem::path& origin);

}  // namespace graft
