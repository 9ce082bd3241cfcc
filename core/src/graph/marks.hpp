#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "core/src/graph/ids.hpp"

namespace graft {

/// A set of rows, with a bit for each.
class Marks {
 public:
  explicit Marks(Index rows) : words_((rows / kBits) + 1) {}

  bool operator[](Index row) const { return (words_[row / kBits] & bit_of(row)) != 0; }
  void add(Index row) { words_[row / kBits] |= bit_of(row); }
  void add(std::span<const Index> rows) {
    for (const Index row : rows) add(row);
  }
  void remove(std::span<const Index> rows) {
    for (const Index row : rows) words_[row / kBits] &= ~bit_of(row);
  }

  /// In rising order.
  std::vector<Index> rows() const {
    std::vector<Index> found;
    for (std::int64_t first = 0; std::uint64_t bits : words_) {
      for (; bits != 0; bits &= bits - 1) found.push_back(static_cast<Index>(first + std::countr_zero(bits)));
      first += kBits;
    }
    return found;
  }

 private:
  static constexpr unsigned kBits = 64;
  static std::uint64_t bit_of(Index row) { return std::uint64_t{1} << (static_cast<unsigned>(row) % kBits); }

  std::vector<std::uint64_t> words_;
};

/// By row below `count`: its position among `rows`, if it is one of them.
inline std::vector<Index> positions_among(std::span<const Index> rows, Index count) {
  std::vector<Index> positions(count);
  for (Index position = 0; const Index row : rows) positions[row] = position++;
  return positions;
}

/// The `values` at some positions; none if there are no values.
template <class Values>
auto pick(const Values& values, std::span<const Index> positions) {
  std::vector<std::ranges::range_value_t<Values>> picked(values.empty() ? 0 : positions.size());
  for (std::size_t at = 0; at < picked.size(); ++at) picked[at] = values[positions[at]];
  return picked;
}

}  // namespace graft
