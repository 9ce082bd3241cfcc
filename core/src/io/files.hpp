#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

namespace graft {

/// The whole of a file that the user named. Throws InputError if it cannot be read.
std::string read_file(const std::filesystem::path& path);

/// Makes what was written to a file or folder survive a loss of power. Returns 0, or the error.
int flush_to_disk(const std::filesystem::path& path);

/// A file that is written piece by piece, and replaces `path` in one step on `commit`, so no reader ever sees part of
/// it.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  void seek(std::int64_t offset);
  void commit();
  /// The same, and the file survives a loss of power.
  void commit_to_disk();

 private:
  void check() const;

  std::filesystem::path path_;
  std::filesystem::path partial_;
  std::ofstream stream_;
};

/// Keeps other processes that ask for it out of a folder, for as long as this one lives.
class FolderLock {
 public:
  /// Throws InputError if another process has it.
  explicit FolderLock(const std::filesystem::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int descriptor_;
};

/// Replaces a file in one step.
void write_file(const std::filesystem::path& path, std::string_view content);

/// The names in a folder that the user named, sorted, without hidden ones.
std::vector<std::string> list_folder(const std::filesystem::path& folder);

/// Creates a folder and proves that it takes files. Throws InputError otherwise.
void make_output_folder(const std::filesystem::path& folder);

}  // namespace graft
