#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "core/src/graph/csr.hpp"
#include "core/src/graph/split.hpp"
#include "core/src/util/archive.hpp"

namespace graft {

/// What stands before the ids of a graph with two sets of them.
inline constexpr std::array<std::string_view, 2> kSidePrefixes{"source:", "target:"};

struct Pair {
  Index source = 0;
  Index target = 0;

  auto operator<=>(const Pair&) const = default;
};

void fields(auto& archive, MaybeConst<Pair> auto& self) { archive(self.source, self.target); }

/// What all ranks know of one split's negatives.
struct NegativesInfo {
  std::int64_t count = 0;  // 0 in training, unless they are given
  bool are_given = false;
  std::int64_t for_each_positive = 0;  // so many in a row belong to one positive; 0 if they belong to none
};

void fields(auto& archive, MaybeConst<NegativesInfo> auto& self) {
  archive(self.count, self.are_given, self.for_each_positive);
}

/// The pairs of a link task. A pair's *number* is its position in its list.
struct Links {
  std::array<std::vector<Pair>, kSplits.size()> positives;
  std::array<std::vector<Pair>, kSplits.size()> negatives;
  bool has_two_sides = false;
  std::vector<Index> sources;     // the vertices that may be one, in rising order
  std::vector<Index> candidates;  // and those that may be a target
  Csr trained_on;                 // by source, its sorted targets among the training pairs and the messages' edges
  Csr known;                      // the same with the held-out pairs
};

}  // namespace graft
