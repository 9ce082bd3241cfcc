#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace graft {

/// A file without a name in the temporary folder. Failures are InputErrors that name its `content`.
class TemporaryFile {
 public:
  explicit TemporaryFile(std::string content);
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

  void append(std::span<const std::byte> bytes) const;
  int descriptor() const { return descriptor_; }

 private:
  [[noreturn]] void fail() const;

  std::string content_;
  int descriptor_ = -1;
};

}  // namespace graft
