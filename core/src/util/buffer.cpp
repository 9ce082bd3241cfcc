#include "core/src/util/buffer.hpp"

#include <malloc.h>
#include <sys/mman.h>

#include <limits>
#include <map>
#include <mutex>
#include <new>
#include <unordered_map>

#include "core/src/util/huge_pages.hpp"

namespace graft {
namespace {

constexpr std::align_val_t kAlignment{64};
constexpr std::size_t kHugePage = 2 << 20;
constexpr double kNoBudget = std::numeric_limits<double>::infinity();

struct Block {
  void* data = nullptr;
  std::size_t bytes = 0;
};

class Pool {
 public:
  void* allocate(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    if (const double asked = budgeted_bytes_ + static_cast<double>(bytes); asked > budget_)
      throw PoolBudget::Exceeded(asked);
    budgeted_bytes_ += static_cast<double>(bytes);
    const std::size_t unit = bytes < kHugePage ? kSmallestPooled : kHugePage;
    bytes = (bytes + unit - 1) / unit * unit;
    Block block = take_similar(bytes);
    if (thrifty_ && block.bytes > bytes) {
      munmap(static_cast<char*>(block.data) + bytes, block.bytes - bytes);
      block.bytes = bytes;
    }
    if (thrifty_) give_back(bytes - block.bytes);
    if (block.bytes < bytes) block = map(bytes, block);
    used_.emplace(block.data, block.bytes);
    return block.data;
  }

  bool release(void* data) {
    const std::scoped_lock lock(mutex_);
    const auto block = used_.extract(data);
    if (!block) return false;
    unused_.emplace(block.mapped(), data);
    budgeted_bytes_ -= static_cast<double>(block.mapped());
    return true;
  }

  void trim() {
    const std::scoped_lock lock(mutex_);
    give_back(std::numeric_limits<std::size_t>::max());
  }

  void set_thrifty(bool thrifty) {
    const std::scoped_lock lock(mutex_);
    thrifty_ = thrifty;
  }

  void set_budget(double bytes) {
    const std::scoped_lock lock(mutex_);
    budget_ = bytes;
    budgeted_bytes_ = 0;
  }

 private:
  /// Unmaps unused blocks of at least so many bytes, if there are.
  void give_back(std::size_t bytes) {
    for (std::size_t given = 0; given < bytes && !unused_.empty();) {
      const auto block = unused_.extract(unused_.begin());
      munmap(block.mapped(), block.key());
      given += block.key();
    }
  }

  /// The best unused block within a factor of about two. A far larger one would be missed by the request it suits.
  Block take_similar(std::size_t bytes) {
    auto found = unused_.lower_bound(bytes);
    if (found == unused_.end() || found->first > 3 * bytes) {
      if (found == unused_.begin() || std::prev(found)->first < bytes / 2) return {};
      --found;
    }
    const Block block{found->second, found->first};
    unused_.erase(found);
    return block;
  }

  /// A block that takes the place of a smaller one, so that the pool holds no more blocks than were ever used at once.
  static Block map(std::size_t bytes, Block replaced) {
    if (replaced.data != nullptr) munmap(replaced.data, replaced.bytes);
    void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) throw std::bad_alloc();
    madvise(data, bytes, MADV_HUGEPAGE);
    return {data, bytes};
  }

  std::mutex mutex_;
  bool thrifty_ = false;
  double budget_ = kNoBudget;
  double budgeted_bytes_ = 0;  // the growth since it was set
  std::multimap<std::size_t, void*> unused_;
  std::unordered_map<void*, std::size_t> used_;
};

Pool& pool() {
  static auto* const instance = new Pool;  // never destroyed: static tensors are released after any static of ours
  return *instance;
}

}  // namespace

void* pool_allocate(std::size_t bytes) {
  return bytes < kSmallestPooled ? ::operator new(bytes, kAlignment) : pool().allocate(bytes);
}

bool release_if_pooled(void* data) { return pool().release(data); }

void pool_release(void* data) {
  if (!release_if_pooled(data)) ::operator delete(data, kAlignment);
}

void pool_set_thrifty(bool thrifty) { pool().set_thrifty(thrifty); }

PoolBudget::PoolBudget(double bytes) { pool().set_budget(bytes); }
PoolBudget::~PoolBudget() { pool().set_budget(kNoBudget); }

void prefer_huge_pages(const void* data, std::size_t bytes) {
  void* first = const_cast<void*>(data);
  if (bytes >= 2 * kHugePage && std::align(kHugePage, kHugePage, first, bytes) != nullptr)
    madvise(first, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

void pool_trim() {
  pool().trim();
  malloc_trim(0);
}

}  // namespace graft
