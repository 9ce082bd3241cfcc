#pragma once

#include <array>
#include <string_view>
#include <tuple>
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
  Index relation = 0;

  /// The pairs that answer one question stand together.
  auto operator<=>(const Pair& other) const {
    return std::tie(source, relation, target) <=> std::tie(other.source, other.relation, other.target);
  }
  bool operator==(const Pair&) const = default;
  std::pair<Index, Index> question() const { return {source, relation}; }
};

void fields(auto& archive, MaybeConst<Pair> auto& self) { archive(self.source, self.target, self.relation); }

/// Those of some sorted pairs that have this one's source and relation.
inline std::span<const Pair> with_question_of(Pair pair, std::span<const Pair> sorted) {
  return std::ranges::equal_range(sorted, pair.question(), {}, &Pair::question);
}

/// Some vertices, in rising order.
struct VertexSet {
  Index size = 0;
  std::vector<Index> listed;  // empty if they are the first so many

  Index operator[](std::int64_t place) const { return listed.empty() ? static_cast<Index>(place) : listed[place]; }
  bool contains(Index vertex) const {
    return listed.empty() ? vertex < size : std::ranges::binary_search(listed, vertex);
  }
  bool operator==(const VertexSet&) const = default;
};

void fields(auto& archive, MaybeConst<VertexSet> auto& self) { archive(self.size, self.listed); }

/// The vertices that the links of some relations may have at their ends.
struct AllowedEnds {
  VertexSet sources;
  VertexSet candidates;
};

void fields(auto& archive, MaybeConst<AllowedEnds> auto& self) { archive(self.sources, self.candidates); }

struct LinkDomain {
  std::vector<AllowedEnds> allowed_ends;
  std::vector<Index> ends_of_relation;
  std::vector<Index> predicted;  // the relations that have positives, without the reverse ones

  const AllowedEnds& of(Index relation) const { return allowed_ends[ends_of_relation[relation]]; }
};

void fields(auto& archive, MaybeConst<LinkDomain> auto& self) {
  archive(self.allowed_ends, self.ends_of_relation, self.predicted);
}

/// What all ranks know of one split's negatives.
struct NegativesInfo {
  std::int64_t count = 0;  // 0 in training, unless they are given
  bool are_given = false;
  std::int64_t for_each_positive = 0;  // so many in a row belong to one positive; 0 if they belong to none
  bool are_ranked_against = false;     // in place of all candidates
};

void fields(auto& archive, MaybeConst<NegativesInfo> auto& self) {
  archive(self.count, self.are_given, self.for_each_positive, self.are_ranked_against);
}

/// Parts of the held-out positives whose metrics stand beside those of all, since those alone would mislead.
enum class PairSubset : std::uint8_t { unlinked_pairs, known_sources, new_sources };
constexpr auto names_of(PairSubset /*any*/) { return std::array{"unlinked_pairs", "known_sources", "new_sources"}; }
inline constexpr std::size_t kPairSubsets = names_of(PairSubset()).size();

/// The pairs of a link task. A pair's *number* is its position in its list.
struct Links {
  std::array<std::vector<Pair>, kSplits.size()> positives;
  std::array<std::vector<Pair>, kSplits.size()> negatives;
  bool are_typed = false;     // or else all pairs have the relation 0
  bool are_directed = false;  // (u, v) may be a link where (v, u) could be one, and is none
  bool are_split_by_time = false;
  std::vector<double> training_times;  // by training positive, if its passes follow time
  LinkDomain domain;
  std::vector<Pair> trained_on;  // sorted: the training pairs and the messages' edges
  std::vector<Pair> known;       // the same with the held-out pairs
  /// By validation positive and then by test positive: a bit for each PairSubset that it is in. Empty if none is
  /// needed.
  std::vector<std::uint8_t> subsets;
};

}  // namespace graft
