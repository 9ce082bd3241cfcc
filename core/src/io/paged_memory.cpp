#include "core/src/io/paged_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>

#include "core/src/io/temporary_file.hpp"

namespace graft {

PagedMemory::~PagedMemory() {
  for (const std::span<std::byte> pages : mapped_) {
    if (mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
        MAP_FAILED)
      std::abort();  // the allocator would be left with memory that cannot be written
  }
}

void PagedMemory::add(std::span<const std::byte> bytes) {
  // It goes piece by piece, since it would be held twice until it is on the disk.
  constexpr std::size_t kPagedPieceBytes = 64 << 20;
  const auto page = static_cast<std::size_t>(getpagesize());
  void* first = const_cast<std::byte*>(bytes.data());
  std::size_t size = bytes.size();
  if (std::align(page, page, first, size) == nullptr) return;

  const std::span pages = mapped_.emplace_back(static_cast<std::byte*>(first), size / page * page);
  const TemporaryFile file("what plan.offload moves out of memory");
  for (std::size_t at = 0; at < pages.size(); at += kPagedPieceBytes) {
    const std::span piece = pages.subspan(at, std::min(kPagedPieceBytes, pages.size() - at));
    file.append(piece);
    if (pages.size() > kPagedPieceBytes) fdatasync(file.descriptor());
    if (mmap(piece.data(), piece.size(), PROT_READ, MAP_PRIVATE | MAP_FIXED, file.descriptor(),
             static_cast<off_t>(at)) == MAP_FAILED)
      throw std::bad_alloc();
  }
  madvise(pages.data(), pages.size(), MADV_HUGEPAGE);  // so that a fault reads much at once
}

}  // namespace graft
