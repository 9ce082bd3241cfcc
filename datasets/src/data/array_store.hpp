#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/src/io/array_file.hpp"

namespace graft {

/// Arrays by name: a folder of .npy files, a .npz file, or arrays in memory. Letter case in names does not count.
class ArrayStore {
 public:
  explicit ArrayStore(std::filesystem::path path);
  /// `name` is for messages.
  ArrayStore(std::filesystem::path name, MemoryArrays arrays);

  const std::filesystem::path& path() const { return path_; }
  bool is_in_memory() const { return !in_memory_.empty(); }
  bool has(const std::string& name) const { return !matches(name).empty(); }
  std::vector<std::string> names() const;
  ArrayFile open(const std::string& name) const;
  /// The names that neither this store nor a copy of it has opened.
  std::vector<std::string> unopened() const;

 private:
  std::vector<std::string> matches(const std::string& name) const;

  std::filesystem::path path_;
  bool is_folder_ = false;
  std::vector<std::string> files_;
  MemoryArrays in_memory_;
  std::shared_ptr<std::set<std::string>> opened_ = std::make_shared<std::set<std::string>>();
};

/// Calls `visit(position, value)` on every element in the order of storage.
void for_each_value(ArrayFile& file, const auto& visit) {
  constexpr std::int64_t kSliceValues = 1 << 16;
  std::vector<double> values;
  for (std::int64_t first = 0; first < file.size(); first += kSliceValues) {
    values.resize(std::min(kSliceValues, file.size() - first));
    file.read(first, std::span(values));
    for (std::int64_t at = first; const double value : values) visit(at++, value);
  }
}

inline bool is_index_below(double value, std::int64_t limit) {
  return value >= 0 && value < static_cast<double>(limit) &&
         static_cast<double>(static_cast<std::int64_t>(value)) == value;
}

}  // namespace graft
