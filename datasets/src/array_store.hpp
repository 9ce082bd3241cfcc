#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <graft/core/array_file.hpp>

namespace graft {

/// Arrays by name: a folder of .npy files, or a .npz file. Letter case in names does not count.
class ArrayStore {
 public:
  explicit ArrayStore(std::filesystem::path path);

  bool has(const std::string& name) const { return !matches(name).empty(); }
  ArrayFile open(const std::string& name) const;

 private:
  std::vector<std::string> matches(const std::string& name) const;

  std::filesystem::path path_;
  bool is_folder_ = false;
  std::vector<std::string> files_;
};

}  // namespace graft
