#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/src/io/files.hpp"

namespace graft {

/// The ending of a file that waits for its successor.
inline constexpr const char* kEarlierEnding = ".earlier";

/// A folder that a command writes its results into. It is locked while this lives. The folder keeps a record of the
/// files that Graft wrote there, and only those are ever replaced or removed.
class OutputFolder {
 public:
  /// Creates and locks it. Throws InputError.
  explicit OutputFolder(std::filesystem::path path);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder();

  const std::filesystem::path& path() const { return path_; }

  /// Whether the file is there, and is the one that Graft wrote.
  bool is_own(const std::string& name) const;
  /// The own files that a command wrote.
  std::vector<std::string> files_of(const std::string& command) const;

  /// Throws InputError if one of these names is taken by a file of the user's, or by an own one that may not be
  /// replaced.
  void claim(std::span<const std::string> names, bool overwrite) const;
  /// For a file that is about to be written in place, and may change: it is known by its name alone.
  std::filesystem::path reserve(const std::string& command, const std::string& name);
  /// Writes a file that is known by its content, so that it is the user's once they have edited it.
  void write(const std::string& command, const std::string& name, const std::string& content);
  /// Records a file that is there as an own one.
  void adopt(const std::string& command, const std::string& name);
  /// These two pass over a file that is not an own one.
  void remove(const std::string& name);
  void rename(const std::string& name, const std::string& new_name);

  /// An empty folder for a command's results, which replace nothing until they are all whole.
  std::filesystem::path stage() const;
  /// Moves the staged files into place, with `last` after the others, and removes the rest of the command's earlier
  /// files. They are known by their content from then on.
  void publish(const std::string& command, const std::string& last = "");

  /// A file that the job reads is not removed, whichever command wrote it.
  void keep(const std::filesystem::path& input) { inputs_.push_back(input); }

 private:
  struct Entry {
    std::string command;
    std::string hash;  // empty for a file that may change
  };

  void save_record() const;
  bool is_input(const std::string& name) const;

  std::filesystem::path path_;
  std::optional<FolderLock> lock_;
  std::map<std::string, Entry> record_;
  std::vector<std::filesystem::path> inputs_;
};

}  // namespace graft
