#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace graft {

/// Graft's folder in the user's cache, with a subfolder for each entry. Any number of processes may use it, and anyone
/// may delete any part of it, at any time. No failure is an error.
class CacheFolder {
 public:
  CacheFolder();

  /// Those that were used last come first.
  std::vector<std::string> names_starting_with(const std::string& start) const;
  /// Whether the entry exists, and `take` accepts it without an exception.
  bool read(const std::string& name, const std::function<bool(const std::filesystem::path&)>& take) const;
  /// `fill` gets an empty folder. The entries that have not been used for longest make room.
  void write(const std::string& name, const std::function<void(const std::filesystem::path&)>& fill) const;

 private:
  void evict() const;

  std::filesystem::path folder_;  // empty if the user has no cache
};

}  // namespace graft
