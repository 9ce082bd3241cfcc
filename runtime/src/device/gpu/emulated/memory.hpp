#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <span>
#include <vector>

namespace graft::emulated {

/// An emulated GPU's memory. Its addresses are ones that the host cannot touch, so code that tries crashes, as it would
/// on a GPU. The values lie elsewhere, and `resolve` finds them. Like LibTorch's allocator for CUDA, it hands a freed
/// block out again at once, whatever is still queued for it. Any thread may use it.
class Memory {
 public:
  void* allocate(std::size_t bytes);
  void release(void* address);
  /// The values of the whole block that was allocated at `address`.
  std::span<std::byte> block_at(const void* address);

  bool contains(const void* address);
  /// Throws std::logic_error, naming the `user`, unless the bytes lie within one allocation that is in use.
  std::byte* resolve(const void* address, std::size_t bytes, const char* user);

 private:
  struct Block {
    std::vector<std::max_align_t> values;
    std::size_t capacity = 0;
    std::size_t bytes = 0;  // 0 while it is free

    std::byte* data() { return reinterpret_cast<std::byte*>(values.data()); }
  };
  using Blocks = std::map<const std::byte*, Block>;

  Blocks::iterator find(const void* address);

  std::mutex mutex_;
  Blocks blocks_;
  std::multimap<std::size_t, void*> free_;  // by capacity
};

}  // namespace graft::emulated
