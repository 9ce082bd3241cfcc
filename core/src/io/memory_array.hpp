#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace graft {

/// A NumPy array that the calling program holds, and keeps for as long as the job reads its data.
struct MemoryArray {
  std::string dtype;  // as NumPy spells it, such as <f4
  std::vector<std::int64_t> shape;
  bool column_major = false;
  std::span<const std::byte> bytes;
};

using MemoryArrays = std::map<std::string, MemoryArray>;

}  // namespace graft
