#pragma once

#include <cstdint>

#include "core/src/graph/ids.hpp"
#include "core/src/util/hash.hpp"

namespace graft {

/// The dropout mask of one row, on every device: a 32-bit hash of the column, keyed by the 64 bits of the row's key.
struct RowMask {
  static constexpr std::uint32_t kStep = 0x9e3779b9;
  static constexpr std::uint32_t kFirstFactor = 0x7feb352d;
  static constexpr std::uint32_t kSecondFactor = 0x846ca68b;

  /// `ids` is read only if anything is dropped.
  constexpr RowMask(float probability, std::uint64_t key, const GlobalId* ids, std::int64_t row)
      : threshold(static_cast<std::int32_t>(probability * 0x1p31F)), scale(1 / (1 - probability)) {
    const std::uint64_t row_key = threshold == 0 ? 0 : mix(key, to_integer(ids[row]));
    low = static_cast<std::uint32_t>(row_key);
    high = static_cast<std::uint32_t>(row_key >> 32U);
  }

  constexpr bool keeps(std::int64_t column) const {
    std::uint32_t x = low + (static_cast<std::uint32_t>(column) * kStep);
    x = ((x ^ (x >> 16U)) * kFirstFactor) ^ high;
    x = (x ^ (x >> 15U)) * kSecondFactor;
    const auto draw = static_cast<std::int32_t>(x >> 1U);
    return draw >= threshold;
  }

  std::int32_t threshold;
  float scale;
  std::uint32_t low = 0;
  std::uint32_t high = 0;
};

}  // namespace graft
