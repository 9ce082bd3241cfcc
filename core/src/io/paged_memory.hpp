#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace graft {

/// Moves constant memory into a temporary file, and maps that at the same address. The system can then drop the pages
/// when it is short of memory, and reads them again on their next use.
///
/// The contents are lost when this object ends, which must be before the memory is freed.
class PagedMemory {
 public:
  PagedMemory() = default;
  PagedMemory(const PagedMemory&) = delete;
  PagedMemory& operator=(const PagedMemory&) = delete;
  ~PagedMemory();

  /// Throws InputError if the file cannot be written.
  void add(std::span<const std::byte> bytes);

 private:
  std::vector<std::span<std::byte>> mapped_;
};

}  // namespace graft
