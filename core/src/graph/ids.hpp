#pragma once

#include <cstdint>
#include <limits>
#include <ranges>
#include <stdexcept>
#include <utility>

namespace graft {

/// A vertex's position in the user's dataset: the same on every rank.
enum class GlobalId : std::int64_t {};

/// A position in an array of rows that one process holds.
using Index = std::int32_t;

// These two index arrays as plain integers do. Neither is made from an integer, or from the other, unless by name.

/// A process of the job.
enum Rank : std::int32_t {};
/// A row on one rank: a position among its shard's vertices, or among the rows of an exchange.
enum LocalRow : Index {};

/// The rank that reads the inputs, plans, and writes the results.
inline constexpr Rank kFirstRank{0};

constexpr int format_as(Rank rank) { return rank; }

/// The ranks from `first` to below `end`.
constexpr auto ranks_between(int first, int end) {
  return std::views::iota(first, end) | std::views::transform([](int rank) { return Rank{rank}; });
}

inline constexpr Index kMaxVertices = std::numeric_limits<Index>::max() - 1;
inline constexpr int kMaxRanks = 4096;
/// The most ranks in a cluster that is measured or listed, and not a fabric. Planning for it looks at all pairs.
inline constexpr int kMaxListedRanks = 256;
inline constexpr int kMaxSteps = 64;

constexpr std::int64_t to_integer(GlobalId id) { return static_cast<std::int64_t>(id); }

template <class To, class From>
constexpr To narrow(From value) {
  if (!std::in_range<To>(value)) throw std::overflow_error("a count does not fit its integer type");
  return static_cast<To>(value);
}

template <class Container>
constexpr Index count_of(const Container& container) {
  return narrow<Index>(container.size());
}

}  // namespace graft
