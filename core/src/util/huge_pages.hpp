#pragma once

#include <cstddef>
#include <vector>

namespace graft {

/// Asks for huge pages under memory that has not been touched yet, if there is much of it.
void prefer_huge_pages(const void* data, std::size_t bytes);

/// For an empty vector that will hold a graph. Filling it takes far fewer page faults, and random access to it is
/// quicker.
template <class T>
void reserve_large(std::vector<T>& values, std::size_t count) {
  values.reserve(count);
  prefer_huge_pages(values.data(), count * sizeof(T));
}

template <class T>
std::vector<T> large_vector(std::size_t count) {
  std::vector<T> values;
  reserve_large(values, count);
  values.resize(count);
  return values;
}

}  // namespace graft
