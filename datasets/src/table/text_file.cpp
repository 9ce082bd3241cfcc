#include "datasets/src/table/text_file.hpp"

#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "core/src/io/byte_source.hpp"
#include "core/src/io/file_kind.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

constexpr std::size_t kBufferBytes = 1 << 16;
constexpr std::size_t kMaxLineBytes = 64 << 20;

}  // namespace

TextFile::TextFile(std::filesystem::path path)
    : path_(std::move(path)), file_(nullptr, &gzclose), buffer_(kBufferBytes) {
  progress_ = std::make_unique<PhaseProgress>("reading " + path_.string(), open_file(path_)->size());
  file_.reset(gzopen(path_.c_str(), "rbe"));
  if (!file_) throw InputError({path_}, "cannot be opened; check its permissions");
}

TextFile::int_type TextFile::underflow() {
  const int count = gzread(file_.get(), buffer_.data(), buffer_.size());
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (count < 0 || status != Z_OK)
    throw InputError({path_}, "the file is truncated or damaged; copy or write it again");
  if (eback() == nullptr) refuse_foreign_file(path_, {buffer_.data(), static_cast<std::size_t>(count)});
  if (std::memchr(buffer_.data(), 0, count) != nullptr) {
    throw InputError({path_}, "it has zero bytes, so it is binary or UTF-16; save it as UTF-8 text, such as CSV");
  }
  progress_->reach(static_cast<double>(gzoffset(file_.get())));
  setg(buffer_.data(), buffer_.data(), buffer_.data() + count);
  return count == 0 ? traits_type::eof() : traits_type::to_int_type(buffer_.front());
}

bool TextFile::read_line(std::string& line) {
  line.clear();
  if (sgetc() == traits_type::eof()) return false;
  ++lines_;
  while (sgetc() != traits_type::eof()) {
    char* const end = std::find_if(gptr(), egptr(), [](char c) { return c == '\n' || c == '\r'; });
    line.append(gptr(), end);
    setg(eback(), end, egptr());
    if (line.size() > kMaxLineBytes) throw InputError(where(), "the line is over 64 MiB long; give each row a line");
    if (end == egptr()) continue;
    if (sbumpc() == '\r' && sgetc() == '\n') sbumpc();
    break;
  }
  if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
  return true;
}

void split_words(std::string_view line, std::vector<std::string_view>& words) {
  words.clear();
  for (std::size_t start = 0; (start = line.find_first_not_of(" \t", start)) != std::string_view::npos;) {
    words.push_back(line.substr(start, line.find_first_of(" \t", start) - start));
    start += words.back().size();
  }
}

std::filesystem::path bare_name(const std::filesystem::path& path) {
  const std::filesystem::path name = lower_case(path.filename().string());
  return name.extension() == ".gz" ? name.stem() : name;
}

}  // namespace graft
