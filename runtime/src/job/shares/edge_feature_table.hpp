#pragma once

#include <vector>

#include "datasets/src/data/dataset.hpp"
#include "partition/src/plan/shard.hpp"

namespace graft {

/// The features of all of a dataset's edges, on rank 0.
class EdgeFeatureTable {
 public:
  /// The dataset must outlive it. Throws InputError for a feature that is not finite.
  explicit EdgeFeatureTable(const Dataset& dataset);

  /// A row for each edge of a step, in the order of its StepEdges.
  std::vector<float> rows_of(const Shard& shard, Purpose purpose, int step) const;

 private:
  void append(Index source, Index target, SelfLoops loops, std::vector<float>& rows) const;

  const Csr* graph_;
  std::int64_t width_;
  std::vector<float> values_;  // by the graph's entry
};

}  // namespace graft
