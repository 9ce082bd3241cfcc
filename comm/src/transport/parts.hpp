#pragma once

#include <span>

namespace graft {

/// One of `count` consecutive parts of about equal size.
template <class T>
std::span<T> part_of(std::span<T> values, std::size_t index, std::size_t count) {
  const std::size_t first = values.size() * index / count;
  return values.subspan(first, (values.size() * (index + 1) / count) - first);
}

}  // namespace graft
