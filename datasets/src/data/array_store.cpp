#include "datasets/src/data/array_store.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>
#include <strings.h>

#include <algorithm>

#include <graft/core/error.hpp>

#include "core/src/util/text.hpp"

namespace graft {

ArrayStore::ArrayStore(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code error;
  is_folder_ = std::filesystem::is_directory(path_, error);
  files_ = is_folder_ ? list_folder(path_) : list_zip_members(path_);
  std::ranges::sort(files_);
}

ArrayStore::ArrayStore(std::filesystem::path name, MemoryArrays arrays)
    : path_(std::move(name)), in_memory_(std::move(arrays)) {
  for (const auto& [key, array] : in_memory_) files_.push_back(key + ".npy");
  std::ranges::sort(files_);
}

std::vector<std::string> ArrayStore::matches(const std::string& name) const {
  const std::string wanted = name + ".npy";
  if (std::ranges::binary_search(files_, wanted)) return {wanted};
  std::vector<std::string> found;
  std::ranges::copy_if(files_, std::back_inserter(found),
                       [&](const std::string& file) { return strcasecmp(file.c_str(), wanted.c_str()) == 0; });
  return found;
}

std::vector<std::string> ArrayStore::names() const {
  std::vector<std::string> found;
  for (const std::filesystem::path file : files_) {
    if (file.extension() == ".npy" && !file.has_parent_path()) found.push_back(file.stem());
  }
  return found;
}

std::vector<std::string> ArrayStore::unopened() const {
  std::vector<std::string> found = names();
  std::erase_if(found, [&](const std::string& name) { return opened_->contains(name + ".npy"); });
  return found;
}

ArrayFile ArrayStore::open(const std::string& name) const {
  const std::vector<std::string> found = matches(name);
  if (found.empty() && is_in_memory())
    throw InputError({path_}, fmt::format("{} is missing (found: {}); add it", name, quote_some(names())));
  if (found.empty())
    throw InputError({path_}, fmt::format("{}.npy is missing (found: {}); add it", name, quote_some(files_)));
  if (found.size() > 1) throw InputError({path_}, fmt::format("it has {}; keep one", fmt::join(found, " and ")));
  opened_->insert(found.front());
  if (is_in_memory()) {
    const std::string key = std::filesystem::path(found.front()).stem();
    return {path_.string() + "." + key, in_memory_.at(key)};
  }
  return ArrayFile(is_folder_ ? open_file(path_ / found.front()) : open_zip_member(path_, found.front()));
}

}  // namespace graft
