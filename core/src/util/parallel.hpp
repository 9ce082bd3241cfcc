#pragma once

#include <atomic>
#include <cstdint>
#include <exception>

namespace graft {

/// For what each thread keeps for itself in an array.
template <class T>
struct alignas(128) OwnCacheLines {
  T value;
};

/// Calls `task(index)` for each index below `count`, on OpenMP's threads if that is `worthwhile`. Each thread has its
/// own copy of `task`. The first exception is thrown on from here; in OpenMP's own loop it would end the process.
void for_each_in_parallel(std::int64_t count, bool worthwhile, const auto& task) {
  std::atomic<std::int64_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
#pragma omp parallel if (worthwhile)
  try {
    auto own = task;  // NOLINT(performance-unnecessary-copy-initialization): some tasks have state
    for (std::int64_t index = next++; index < count && !failed; index = next++) own(index);
  } catch (...) {
    if (!failed.exchange(true)) failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace graft
