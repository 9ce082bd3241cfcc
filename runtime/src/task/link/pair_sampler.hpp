#pragma once

#include "core/src/config/link_options.hpp"
#include "core/src/graph/row_finder.hpp"
#include "runtime/src/task/batches/batch_order.hpp"
#include "runtime/src/task/batches/moment_order.hpp"
#include "runtime/src/task/link/link_supervision.hpp"

namespace graft {

/// Pairs as positions in a table of embeddings.
struct PairRows {
  std::vector<Index> sources;
  std::vector<Index> targets;
  std::vector<Index> relations;

  Index size() const { return count_of(sources); }
  void append(std::span<const Pair> pairs, const RowFinder& row_of);
};

/// One rank's part of an update: its positives, and then their negatives in the same order.
struct PairBatch {
  PairRows rows;
  Index positives = 0;
  std::vector<std::int64_t> void_pairs;  // negatives of a source that has an edge to the whole pool
  double all_positives = 0;              // of all ranks
  double all_negatives = 0;
  std::vector<HiddenEdge> edges;  // between the ends of its positives, if those are to be hidden
  std::vector<double> moments;    // its one, if the training follows time
};

/// The number of vertices in all pools of negatives, or 0 if the negatives are given.
std::int64_t pool_size(const LinkOptions& options, const DatasetInfo& info);

/// The training pairs of each update. They depend on the seed, the update and a pair's number alone.
class PairSampler {
 public:
  /// The first four must outlive it.
  PairSampler(const LinkOptions& options, const DatasetInfo& info, const Batching& batching, const LinkSupervision& own,
              std::int64_t seed, const RowFinder& row_of);

  /// The vertices that an update's negatives come from, the same on all ranks: one pool after another.
  std::vector<Index> pool(std::int64_t update) const;
  /// `pool_rows` has the positions of that pool's vertices.
  PairBatch batch(std::int64_t update, std::span<const Index> pool, std::span<const Index> pool_rows);

 private:
  void draw_negatives(std::int64_t update, std::span<const Index> chosen, std::span<const Index> pool,
                      std::span<const Index> pool_rows, PairBatch& batch) const;

  const LinkOptions* options_;
  const DatasetInfo* info_;
  const LinkSupervision* own_;
  std::uint64_t key_;
  const Batching* batching_;
  std::vector<std::int64_t> pool_starts_;  // by AllowedEnds
  PairRows positives_;
  PairRows negatives_;                             // that are given
  std::vector<std::span<const Pair>> trained_on_;  // by positive: its source's
  BatchOrder positives_of_batch_;
  std::optional<MomentOrder> periods_;  // in its place, if the training follows time
  BatchOrder negatives_of_batch_;       // those that belong to no positive
};

}  // namespace graft
