#include "core/src/io/cache_folder.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <random>

namespace graft {
namespace {

namespace fs = std::filesystem;

constexpr int kMostEntries = 64;
constexpr std::uintmax_t kPartsOfFreeDisk = 10;  // of which the cache takes one

std::uintmax_t bytes_in(const fs::path& entry) {
  std::uintmax_t bytes = 0;
  for (const fs::directory_entry& file : fs::directory_iterator(entry)) bytes += file.file_size();
  return bytes;
}

}  // namespace

CacheFolder::CacheFolder() {
  if (const char* given = secure_getenv("XDG_CACHE_HOME"); given != nullptr && *given == '/') {
    folder_ = fs::path(given) / "graft" / "plans";
  } else if (const char* home = secure_getenv("HOME"); home != nullptr && *home == '/') {
    folder_ = fs::path(home) / ".cache" / "graft" / "plans";
  }
}

std::vector<std::string> CacheFolder::names_starting_with(const std::string& start) const {
  std::multimap<fs::file_time_type, std::string, std::greater<>> by_use;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_, ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(start)) by_use.emplace(entry.last_write_time(ignored), name);
  }
  std::vector<std::string> names;
  names.reserve(by_use.size());
  for (const auto& [time, name] : by_use) names.push_back(name);
  return names;
}

bool CacheFolder::read(const std::string& name, const std::function<bool(const fs::path&)>& take) const {
  try {
    if (folder_.empty() || !take(folder_ / name)) return false;
  } catch (const std::runtime_error& error) {
    spdlog::debug("the cache has no {}: {}", name, error.what());
    return false;
  }
  std::error_code read_only;
  fs::last_write_time(folder_ / name, fs::file_time_type::clock::now(), read_only);
  return true;
}

void CacheFolder::write(const std::string& name, const std::function<void(const fs::path&)>& fill) const {
  if (folder_.empty()) return;
  const fs::path partial = folder_ / fmt::format("partial-{:08x}", std::random_device()());
  try {
    fs::create_directories(partial);
    fs::permissions(folder_, fs::perms::owner_all);  // a plan holds the user's graph
    fill(partial);
    fs::remove_all(folder_ / name);
    fs::rename(partial, folder_ / name);
    evict();
  } catch (const std::runtime_error& error) {
    spdlog::debug("the cache cannot keep {}: {}", name, error.what());
    std::error_code ignored;
    fs::remove_all(partial, ignored);
  }
}

void CacheFolder::evict() const {
  std::uintmax_t room = fs::space(folder_).available / kPartsOfFreeDisk;
  for (int kept = 0; const std::string& name : names_starting_with("")) {
    if (const std::uintmax_t bytes = bytes_in(folder_ / name); bytes <= room && kept++ < kMostEntries) {
      room -= bytes;
    } else {
      fs::remove_all(folder_ / name);
    }
  }
}

}  // namespace graft
