#pragma once

#include <bit>
#include <cstdint>
#include <utility>

#include "core/src/util/hash.hpp"

namespace graft {

/// A random order of the numbers below a size, of which any place can be asked for without the others. It is a Feistel
/// network on the next power of four, applied until the result is in range.
class Permutation {
 public:
  Permutation(std::int64_t size, std::uint64_t key)
      : size_(size), key_(key), half_bits_((static_cast<unsigned>(std::bit_width(size_)) + 1) / 2) {}

  std::int64_t operator()(std::int64_t place) const {
    constexpr std::uint64_t kRounds = 4;
    const std::uint64_t mask = (std::uint64_t{1} << half_bits_) - 1;
    auto value = static_cast<std::uint64_t>(place);
    do {
      std::uint64_t left = value >> half_bits_;
      std::uint64_t right = value & mask;
      for (std::uint64_t round = 0; round < kRounds; ++round)
        left = std::exchange(right, left ^ (mix(key_, (right * kRounds) + round) & mask));
      value = (left << half_bits_) | right;
    } while (value >= size_);
    return static_cast<std::int64_t>(value);
  }

 private:
  std::uint64_t size_;
  std::uint64_t key_;
  unsigned half_bits_;
};

}  // namespace graft
