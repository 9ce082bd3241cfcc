#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <graft/core/archive.hpp>

namespace graft {

struct NamedTensor {
  std::string name;
  std::vector<std::int64_t> shape;
  std::vector<float> values;
};

void fields(auto& archive, MaybeConst<NamedTensor> auto& self) { archive(self.name, self.shape, self.values); }

/// Reads every tensor of a safetensors file, converted to float.
std::vector<NamedTensor> read_safetensors(const std::filesystem::path& path);
void write_safetensors(const std::filesystem::path& path, const std::vector<NamedTensor>& tensors);

}  // namespace graft
