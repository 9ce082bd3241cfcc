#include "core/src/io/byte_source.hpp"

#include <spdlog/fmt/fmt.h>
#include <unistd.h>
#include <zip.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include <graft/core/error.hpp>

#include "core/src/io/file_kind.hpp"

namespace graft {
namespace {

constexpr std::int64_t kPieceBytes = 1 << 20;
constexpr std::size_t kSpoolMemoryBytes = 32 << 20;
/// Deflate cannot shrink data by more than this.
constexpr std::uint64_t kMaxDeflateRatio = 1032;

template <auto kClose>
struct Closer {
  void operator()(auto* handle) const { kClose(handle); }
};
using File = std::unique_ptr<std::FILE, Closer<&std::fclose>>;
using Zip = std::unique_ptr<zip_t, Closer<&zip_discard>>;

std::string last_error() { return std::generic_category().message(errno); }

void read_at(int file, const std::string& name, std::int64_t offset, std::span<std::byte> out) {
  while (!out.empty()) {
    const ssize_t count = pread(file, out.data(), out.size(), offset);
    if (count < 0) throw InputError({name}, "cannot be read: " + last_error());
    if (count == 0) throw InputError({name}, "the file is truncated; copy or write it again");
    offset += count;
    out = out.subspan(count);
  }
}

class FileSource final : public ByteSource {
 public:
  FileSource(File file, const std::string& name, std::int64_t size) : ByteSource(name, size), file_(std::move(file)) {}

  void read(std::int64_t offset, std::span<std::byte> out) override {
    read_at(fileno(file_.get()), name(), offset, out);
  }
  bool seekable() const override { return true; }

 private:
  File file_;
};

class MemorySource final : public ByteSource {
 public:
  MemorySource(std::string name, std::span<const std::byte> bytes)
      : ByteSource(std::move(name), std::ssize(bytes)), bytes_(bytes) {}

  void read(std::int64_t offset, std::span<std::byte> out) override {
    std::ranges::copy(bytes_.subspan(offset, out.size()), out.begin());
  }
  bool seekable() const override { return true; }

 private:
  std::span<const std::byte> bytes_;
};

class ZipSource final : public ByteSource {
 public:
  ZipSource(Zip archive, const zip_stat_t& member, const std::string& name)
      : ByteSource(name, static_cast<std::int64_t>(member.size)), archive_(std::move(archive)), index_(member.index) {}

  void read(std::int64_t offset, std::span<std::byte> out) override {
    if (!member_ || offset < position_) {
      member_.reset(zip_fopen_index(archive_.get(), index_, 0));
      if (!member_) fail(zip_strerror(archive_.get()));
      position_ = 0;
    }
    std::vector<std::byte> skipped(std::min(kPieceBytes, offset - position_));
    while (position_ < offset) take(std::span(skipped).first(std::min(kPieceBytes, offset - position_)));
    take(out);
    // libzip compares the checksum only when asked for more than there is.
    if (std::byte extra{}; position_ == size() && zip_fread(member_.get(), &extra, 1) < 0) {
      fail(zip_file_strerror(member_.get()));
    }
  }
  bool seekable() const override { return false; }

 private:
  void take(std::span<std::byte> out) {
    const zip_int64_t count = zip_fread(member_.get(), out.data(), out.size());
    if (count != std::ssize(out)) fail(count < 0 ? zip_file_strerror(member_.get()) : "it ends early");
    position_ += count;
  }
  [[noreturn]] void fail(const char* cause) const {
    throw InputError({name()}, fmt::format("the archive is damaged ({}); copy or write it again", cause));
  }

  Zip archive_;
  zip_uint64_t index_;
  std::unique_ptr<zip_file_t, Closer<&zip_fclose>> member_;
  std::int64_t position_ = 0;
};

Zip open_zip(const std::filesystem::path& path) {
  open_file(path);
  int code = 0;
  Zip archive(zip_open(path.c_str(), ZIP_RDONLY, &code));
  if (archive) return archive;
  if (const std::string head = read_head(path); !head.starts_with("PK")) refuse_foreign_file(path, head);
  throw InputError({path}, "not a .npz file, or a truncated one; write it with numpy.savez");
}

}  // namespace

std::unique_ptr<ByteSource> open_file(const std::filesystem::path& path) {
  std::error_code error;
  const auto size = std::filesystem::file_size(path, error);
  if (error) throw InputError({path}, "cannot be opened (" + error.message() + "); check the path");
  File file(std::fopen(path.c_str(), "rbe"));
  if (!file) throw InputError({path}, "cannot be opened (" + last_error() + "); check its permissions");
  return std::make_unique<FileSource>(std::move(file), path.string(), size);
}

std::vector<std::string> list_zip_members(const std::filesystem::path& archive) {
  const Zip zip = open_zip(archive);
  std::vector<std::string> names;
  for (zip_int64_t i = 0; i < zip_get_num_entries(zip.get(), 0); ++i) {
    if (const char* name = zip_get_name(zip.get(), i, 0)) names.emplace_back(name);
  }
  return names;
}

std::unique_ptr<ByteSource> open_memory(std::string name, std::span<const std::byte> bytes) {
  return std::make_unique<MemorySource>(std::move(name), bytes);
}

std::unique_ptr<ByteSource> open_zip_member(const std::filesystem::path& archive, const std::string& member) {
  Zip zip = open_zip(archive);
  const std::string name = fmt::format("{}[{}]", archive.string(), member);
  zip_stat_t stat;
  if (zip_stat(zip.get(), member.c_str(), 0, &stat) != 0) throw InputError({name}, zip_strerror(zip.get()));
  const bool bounded = stat.comp_method == ZIP_CM_DEFLATE || stat.comp_method == ZIP_CM_STORE;
  if (bounded && stat.size / kMaxDeflateRatio > std::filesystem::file_size(archive)) {
    throw InputError({name}, "claims more bytes than the archive can hold; write it again");
  }
  auto source = std::make_unique<ZipSource>(std::move(zip), stat, name);
  if (bounded) return source;
  return spool(*source);  // only unpacking it proves its size
}

void Spool::append(std::span<const std::byte> bytes) {
  if (tail_.size() + bytes.size() > kSpoolMemoryBytes) flush();
  if (bytes.size() > kSpoolMemoryBytes) {
    file_->append(bytes);
  } else {
    tail_.insert(tail_.end(), bytes.begin(), bytes.end());
  }
  grow(std::ssize(bytes));
}

void Spool::flush() {
  if (!file_) file_ = std::make_unique<TemporaryFile>(name());
  file_->append(tail_);
  tail_.clear();
}

void Spool::read(std::int64_t offset, std::span<std::byte> out) {
  if (!file_) {
    std::copy_n(tail_.begin() + offset, out.size(), out.begin());
    return;
  }
  flush();
  tail_.shrink_to_fit();
  read_at(file_->descriptor(), name(), offset, out);
}

std::unique_ptr<ByteSource> spool(ByteSource& source) {
  auto copy = std::make_unique<Spool>(source.name());
  std::vector<std::byte> piece;
  for (std::int64_t offset = 0; offset < source.size(); offset += kPieceBytes) {
    piece.resize(std::min(kPieceBytes, source.size() - offset));
    source.read(offset, piece);
    copy->append(piece);
  }
  return copy;
}

std::string read_head(const std::filesystem::path& path) {
  const auto source = open_file(path);
  std::string head(std::min(kHeadBytes, source->size()), '\0');
  source->read(0, std::as_writable_bytes(std::span(head)));
  return head;
}

bool file_starts_with(const std::filesystem::path& path, std::string_view text) {
  std::error_code absent;
  return std::filesystem::is_regular_file(path, absent) && read_head(path).starts_with(text);
}

}  // namespace graft
