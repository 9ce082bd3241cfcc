#pragma once

#include <vector>

#include "core/src/graph/ids.hpp"

namespace graft {

/// A value for some vertices, and -1 for the others. Only the pages of vertices that have one take memory, so a map for
/// each of a thousand ranks is about as large as the ranks' parts together.
template <class T>
class VertexMap {
 public:
  static constexpr T kAbsent = -1;

  explicit VertexMap(std::size_t vertices) : pages_((vertices / kPageSize) + 1) {}

  T operator[](Index vertex) const { return values_[at(vertex)]; }

  void set(Index vertex, T value) {
    if (std::uint32_t& page = pages_[vertex / kPageSize]; page == 0) {
      page = static_cast<std::uint32_t>(values_.size() / kPageSize);
      values_.resize(values_.size() + kPageSize, kAbsent);
    }
    values_[at(vertex)] = value;
  }

  /// Calls `visit(vertex, value)` in rising order. It may set values meanwhile.
  void for_each(const auto& visit) const {
    for (std::size_t page = 0; page < pages_.size(); ++page) {
      for (std::size_t offset = 0; pages_[page] != 0 && offset < kPageSize; ++offset) {
        const auto vertex = static_cast<Index>((page * kPageSize) + offset);
        if (const T value = (*this)[vertex]; value != kAbsent) visit(vertex, value);
      }
    }
  }

 private:
  static constexpr std::size_t kPageSize = 64;

  std::size_t at(std::size_t vertex) const { return (pages_[vertex / kPageSize] * kPageSize) + (vertex % kPageSize); }

  std::vector<std::uint32_t> pages_;  // page 0 stays blank
  std::vector<T> values_ = std::vector<T>(kPageSize, kAbsent);
};

}  // namespace graft
