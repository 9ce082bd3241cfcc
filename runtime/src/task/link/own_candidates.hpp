#pragma once

#include "runtime/src/task/link/decoding.hpp"
#include "runtime/src/task/link/link_metrics.hpp"

namespace graft {

/// So many sources are ranked for at a time.
inline constexpr std::size_t kSourcesInBlock = 512;

struct ScoredTarget {
  float score = 0;
  Index vertex = 0;

  /// The better comes first, and of equal ones the earlier in the dataset.
  bool operator<(const ScoredTarget& other) const {
    return score != other.score ? score > other.score : vertex < other.vertex;
  }
};

void fields(auto& archive, MaybeConst<ScoredTarget> auto& self) { archive(self.score, self.vertex); }

/// One relation's candidates that one rank owns. It scores sources against them a tile at a time, and leaves out a
/// source itself and those that it has an edge to. In each function, `rows` has the embeddings of the `sources`.
class OwnCandidates {
 public:
  /// `outputs` starts with the rows of the `owned` vertices. `own` must outlive it.
  OwnCandidates(const Device& device, Decoder* decoder, const at::Tensor& outputs, std::span<const GlobalId> owned,
                const LinkSupervision& own, Index relation);

  /// Adds these candidates to the placings of each source's positives.
  void place(const at::Tensor& rows, std::span<const Index> sources,
             std::span<const std::span<Placing>> placings) const;
  /// By source: the best so many, in any order.
  std::vector<std::vector<ScoredTarget>> best(const at::Tensor& rows, std::span<const Index> sources,
                                              std::size_t count) const;

 private:
  /// Calls `visit(place among the sources, the tile's candidates, their scores)`, for several sources at once.
  void scan(const at::Tensor& rows, std::span<const Index> sources, const auto& visit) const;

  Decoder* decoder_;
  Index relation_;
  const std::vector<Pair>* known_;
  std::vector<Index> vertices_;  // in rising order
  at::Tensor rows_;
};

}  // namespace graft
