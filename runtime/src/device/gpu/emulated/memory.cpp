#include "runtime/src/device/gpu/emulated/memory.hpp"

#include <spdlog/fmt/fmt.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <new>
#include <stdexcept>

namespace graft::emulated {

void* Memory::allocate(std::size_t bytes) {
  constexpr std::size_t kLeastUnit = 512;
  const std::size_t unit = std::max(kLeastUnit, std::bit_ceil(bytes) / 8);
  const std::size_t capacity = ((bytes / unit) + 1) * unit;  // so that the end of the bytes is in the block too

  const std::scoped_lock lock(mutex_);
  void* address = nullptr;
  if (const auto end = free_.upper_bound(capacity); end != free_.begin() && std::prev(end)->first == capacity) {
    address = free_.extract(std::prev(end)).mapped();  // the one that was freed last
  } else {
    address = mmap(nullptr, capacity, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (address == MAP_FAILED) throw std::bad_alloc();
    blocks_[static_cast<std::byte*>(address)] = {std::vector<std::max_align_t>(capacity / sizeof(std::max_align_t)),
                                                 capacity};
  }
  find(address)->second.bytes = bytes;
  return address;
}

void Memory::release(void* address) {
  const std::scoped_lock lock(mutex_);
  Block& block = find(address)->second;
  block.bytes = 0;
  free_.emplace(block.capacity, address);
}

std::span<std::byte> Memory::block_at(const void* address) {
  const std::scoped_lock lock(mutex_);
  Block& block = find(address)->second;
  return {block.data(), block.capacity};
}

Memory::Blocks::iterator Memory::find(const void* address) {
  const auto* byte = static_cast<const std::byte*>(address);
  auto found = blocks_.upper_bound(byte);
  if (found == blocks_.begin()) return blocks_.end();
  --found;
  return byte < found->first + found->second.capacity ? found : blocks_.end();
}

bool Memory::contains(const void* address) {
  const std::scoped_lock lock(mutex_);
  return find(address) != blocks_.end();
}

std::byte* Memory::resolve(const void* address, std::size_t bytes, const char* user) {
  if (bytes == 0) return nullptr;
  const std::scoped_lock lock(mutex_);
  const auto found = find(address);
  if (found == blocks_.end()) throw std::logic_error(fmt::format("{} was given memory that is not this GPU's", user));
  Block& block = found->second;
  if (block.bytes == 0) throw std::logic_error(fmt::format("{} was given memory of the GPU that has been freed", user));

  const std::size_t offset = static_cast<const std::byte*>(address) - found->first;
  if (offset + bytes <= block.bytes) return block.data() + offset;
  throw std::logic_error(fmt::format("{} would go {} bytes past the end of an allocation of {}", user,
                                     offset + bytes - block.bytes, block.bytes));
}

}  // namespace graft::emulated
