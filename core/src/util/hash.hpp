#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace graft {

/// XXH3 of `bytes`. Pass one result as the next seed to hash a sequence.
std::uint64_t hash_bytes(std::span<const std::byte> bytes, std::uint64_t seed = 0);

template <class Contiguous>
std::uint64_t hash_of(const Contiguous& values, std::uint64_t seed = 0) {
  return hash_bytes(std::as_bytes(std::span(values)), seed);
}

inline constexpr std::uint64_t kSplitMixStep = 0x9e3779b97f4a7c15U;

/// The two multiplying rounds of SplitMix64's output function, after which the high bits are well mixed.
constexpr std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
  return (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
}

/// Derives a new key from a key and a counter, with SplitMix64's output function.
constexpr std::uint64_t mix(std::uint64_t key, std::uint64_t counter) {
  const std::uint64_t x = scramble(key + ((counter + 1) * kSplitMixStep));
  return x ^ (x >> 31U);
}

}  // namespace graft
