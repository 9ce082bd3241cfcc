#include "core/src/io/temporary_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include <graft/core/error.hpp>

namespace graft {

TemporaryFile::TemporaryFile(std::string content) : content_(std::move(content)) {
  std::error_code unusable;
  std::string pattern = std::filesystem::temp_directory_path(unusable) / "graft-XXXXXX";
  descriptor_ = mkostemp(pattern.data(), O_CLOEXEC);
  if (descriptor_ < 0) fail();
  unlink(pattern.c_str());
}

TemporaryFile::~TemporaryFile() { close(descriptor_); }

void TemporaryFile::append(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0) fail();
    bytes = bytes.subspan(count);
  }
}

void TemporaryFile::fail() const {
  throw InputError({content_}, "cannot be written to a temporary file (" + std::generic_category().message(errno) +
                                   "); set TMPDIR to a folder with more room");
}

}  // namespace graft
