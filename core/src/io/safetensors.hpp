#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/src/util/archive.hpp"

namespace graft {

struct NamedTensor {
  std::string name;
  std::vector<std::int64_t> shape;
  std::vector<float> values;
  bool integer = false;  // it is written as int64
};

void fields(auto& archive, MaybeConst<NamedTensor> auto& self) {
  archive(self.name, self.shape, self.values, self.integer);
}

struct TensorFile {
  std::vector<NamedTensor> tensors;
  std::map<std::string, std::string>
      metadata;  // an entry that is too long for the header is stored as a tensor of bytes
};

/// Reads every tensor of a safetensors file, converted to float.
TensorFile read_safetensors(const std::filesystem::path& path);
void write_safetensors(const std::filesystem::path& path, const TensorFile& file);

}  // namespace graft
