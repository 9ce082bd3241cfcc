#pragma once

#include "runtime/src/task/link/pair_sampler.hpp"
#include "runtime/src/task/scorer.hpp"

namespace graft {

/// Some vertices whose embeddings all ranks need, and those of them that this rank owns.
struct SharedVertices {
  SharedVertices(std::span<const Index> vertices, const RowFinder& owned_row_of);

  /// Collective: all their embeddings, from each rank's `table`.
  at::Tensor share(const ExchangeContext& exchange, const at::Tensor& table) const;

  Index count;
  std::vector<Index> places;
  std::vector<Index> rows;  // of the table
};

/// Pairs as a program with its own loss gets them.
class LabelledPairs {
 public:
  void add(std::int64_t source, std::int64_t target, bool is_positive, Split split);
  Outputs with_scores(const at::Tensor& scores) const;

 private:
  std::vector<std::int64_t> ends_;
  std::vector<float> labels_;
  std::vector<std::uint8_t> splits_;
};

/// The pairs of an update. `table_ids` are the vertices of the site's table of pairs, and must outlive the result, as
/// must the site.
std::unique_ptr<Batch> draw_link_batch(const ScoringSite& site, LinkLoss loss, std::span<const GlobalId> table_ids,
                                       const RowFinder& owned_row_of, PairSampler& sampler, std::int64_t update);

}  // namespace graft
