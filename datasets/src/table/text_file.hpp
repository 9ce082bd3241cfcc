#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <streambuf>
#include <string>
#include <vector>

#include <graft/core/error.hpp>

#include "core/src/util/phase_progress.hpp"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's name

namespace graft {

/// A text file, gzipped or not, read once from its start. All failures are InputErrors.
class TextFile : public std::streambuf {
 public:
  explicit TextFile(std::filesystem::path path);

  /// Takes any line ends, and drops a byte order mark. False at the end of the file.
  bool read_line(std::string& line);
  const std::filesystem::path& path() const { return path_; }
  std::int64_t lines() const { return lines_; }
  /// The file and number of the line that was read last.
  Location where() const { return {path_, lines_}; }

 private:
  int_type underflow() override;

  std::filesystem::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::vector<char> buffer_;
  std::int64_t lines_ = 0;
  std::unique_ptr<PhaseProgress> progress_;
};

/// The words of `line`, between spaces and tabs.
void split_words(std::string_view line, std::vector<std::string_view>& words);

/// The file's name in lower case, without a final .gz.
std::filesystem::path bare_name(const std::filesystem::path& path);

}  // namespace graft
