#pragma once

#include <filesystem>
#include <map>
#include <optional>

namespace graft {

/// The files of predict.add. Each has further rows for the dataset's table of the same name.
class AddedRows {
 public:
  /// From a folder of them, or from one. Throws InputError if there is none.
  explicit AddedRows(const std::filesystem::path& path);

  /// The one for this table. Neither the letter case nor the ending counts.
  std::optional<std::filesystem::path> take_for(const std::filesystem::path& table);
  /// Throws InputError for one that no table has taken, since its rows would be lost.
  void require_all_taken() const;

 private:
  struct File {
    std::filesystem::path path;
    std::filesystem::path table;  // that has taken it
  };

  std::map<std::string, File> files_;          // by name
  std::map<std::string, std::string> tables_;  // the file names of all that have asked
};

}  // namespace graft
