#pragma once

#include "core/src/config/link_options.hpp"
#include "runtime/src/task/link/link_supervision.hpp"

namespace graft {

/// Pairs as positions in a table of embeddings.
struct PairRows {
  std::vector<Index> sources;
  std::vector<Index> targets;
  std::vector<Index> relations;

  Index size() const { return count_of(sources); }
};

/// The positions of some vertices in a table.
class RowFinder {
 public:
  explicit RowFinder(std::span<const GlobalId> vertices);

  /// -1 if it has none.
  Index operator()(Index vertex) const;
  void append(std::span<const Pair> pairs, PairRows& rows) const;

 private:
  std::vector<std::pair<Index, Index>> rows_;  // by vertex
};

/// One rank's part of an update: its positives, and then their negatives in the same order.
struct PairBatch {
  PairRows rows;
  Index positives = 0;
  std::vector<std::int64_t> void_pairs;  // negatives of a source that has an edge to the whole pool
  double all_positives = 0;              // of all ranks
  double all_negatives = 0;
};

std::int64_t count_batches(const LinkOptions& options, const DatasetInfo& info);
/// The number of vertices in all pools of negatives, or 0 if the negatives are given.
std::int64_t pool_size(const LinkOptions& options, const DatasetInfo& info);

/// The training pairs of each update. They depend on the seed, the update and a pair's number alone.
class PairSampler {
 public:
  /// The first three must outlive it.
  PairSampler(const LinkOptions& options, const DatasetInfo& info, const LinkSupervision& own, std::int64_t seed,
              const RowFinder& row_of);

  /// The vertices that an update's negatives come from, the same on all ranks: one pool after another.
  std::vector<Index> pool(std::int64_t update) const;
  /// `pool_rows` has the positions of that pool's vertices.
  PairBatch batch(std::int64_t update, std::span<const Index> pool, std::span<const Index> pool_rows);

 private:
  void shuffle(std::int64_t epoch);
  void draw_negatives(std::int64_t update, std::span<const Index> chosen, std::span<const Index> pool,
                      std::span<const Index> pool_rows, PairBatch& batch) const;

  const LinkOptions* options_;
  const DatasetInfo* info_;
  const LinkSupervision* own_;
  std::uint64_t key_;
  std::int64_t batches_;
  std::vector<std::int64_t> pool_starts_;  // by AllowedEnds
  PairRows positives_;
  PairRows negatives_;                             // that are given
  std::vector<std::span<const Pair>> trained_on_;  // by positive: its source's
  std::int64_t shuffled_epoch_ = -1;
  Csr positives_of_batch_;
  Csr negatives_of_batch_;  // those that belong to no positive
};

}  // namespace graft
