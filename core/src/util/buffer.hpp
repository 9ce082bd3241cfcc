#pragma once

#include <cstddef>
#include <memory>
#include <new>

/// A process-wide pool for activations and messages. An epoch asks for the same sizes as the one before, so large
/// blocks are kept, on huge pages where the kernel offers them, and no page is faulted in twice.
namespace graft {

/// Uninitialised memory, aligned to 64 bytes.
void* pool_allocate(std::size_t bytes);
void pool_release(void* data);
/// Smaller blocks come from the heap.
inline constexpr std::size_t kSmallestPooled = 128 << 10;
/// False, and nothing is done, for a block that is not the pool's own.
bool release_if_pooled(void* data);
/// Returns all unused memory, the pool's and malloc's, to the system.
void pool_trim();

/// A thrifty pool holds little more than is in use at the peak, at the price of faulting pages in again.
void pool_set_thrifty(bool thrifty);

/// While one lives, the pool refuses to grow by more than `bytes`, and throws before it takes the memory.
class PoolBudget {
 public:
  struct Exceeded : std::bad_alloc {
    explicit Exceeded(double asked) : bytes(asked) {}
    double bytes;  // taken under the budget, and asked for
  };

  explicit PoolBudget(double bytes);
  PoolBudget(const PoolBudget&) = delete;
  PoolBudget& operator=(const PoolBudget&) = delete;
  ~PoolBudget();
};

struct PoolDeleter {
  void operator()(void* data) const { pool_release(data); }
};

template <class T>
using Buffer = std::unique_ptr<T, PoolDeleter>;

template <class T>
Buffer<T> make_buffer(std::size_t count) {
  return Buffer<T>(static_cast<T*>(pool_allocate(count * sizeof(T))));
}

}  // namespace graft
