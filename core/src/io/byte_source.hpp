#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/src/io/temporary_file.hpp"

namespace graft {

/// A file, or a member of a zip archive, read piece by piece. All failures are InputErrors.
class ByteSource {
 public:
  ByteSource(std::string name, std::int64_t size) : name_(std::move(name)), size_(size) {}
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  const std::string& name() const { return name_; }
  std::int64_t size() const { return size_; }
  virtual void read(std::int64_t offset, std::span<std::byte> out) = 0;
  /// False if reading out of order starts again from the beginning.
  virtual bool seekable() const = 0;

 protected:
  void grow(std::int64_t bytes) { size_ += bytes; }

 private:
  std::string name_;
  std::int64_t size_;
};

std::unique_ptr<ByteSource> open_file(const std::filesystem::path& path);
/// The `bytes` must outlive it.
std::unique_ptr<ByteSource> open_memory(std::string name, std::span<const std::byte> bytes);
std::unique_ptr<ByteSource> open_zip_member(const std::filesystem::path& archive, const std::string& member);
std::vector<std::string> list_zip_members(const std::filesystem::path& archive);

/// Bytes that are written once and read many times. Beyond 32 MiB they lie in a file without a name in the temporary
/// folder.
class Spool final : public ByteSource {
 public:
  explicit Spool(std::string name) : ByteSource(std::move(name), 0) {}

  void append(std::span<const std::byte> bytes);
  void read(std::int64_t offset, std::span<std::byte> out) override;
  bool seekable() const override { return true; }

 private:
  void flush();

  std::unique_ptr<TemporaryFile> file_;
  std::vector<std::byte> tail_;  // what is not in the file
};

/// A seekable copy.
std::unique_ptr<ByteSource> spool(ByteSource& source);

/// The first bytes of a file.
std::string read_head(const std::filesystem::path& path);
/// False if there is no such file.
bool file_starts_with(const std::filesystem::path& path, std::string_view text);

}  // namespace graft
