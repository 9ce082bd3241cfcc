#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/src/kernels/edges.hpp"
#include "runtime/src/exchange/prepared_step.hpp"
#include "runtime/src/exchange/split_step.hpp"

namespace graft {

/// The edges of a step, one by one, with what its operations need of them.
struct StepEdges {
  StepEdges(const PreparedStep& prepared, std::span<const GlobalId> input_ids, int relation = kAllRelations);

  Index size() const { return count_of(index.target_of_edge); }
  /// A row for each edge, made on first use.
  const Csr& targets_of_edge() const;

  EdgeRows rows;  // its `sources` have moved into the index
  /// The `fetch_step`; none if no rank sends anything, and for one relation's edges.
  std::shared_ptr<PreparedStep> fetch;
  /// The `merge_step`; none if no rank has a piece.
  std::shared_ptr<PreparedStep> merge;
  /// For each target of that, its own row and those that come, which are numbered after all rows.
  std::optional<EdgeIndex> parts;
  std::vector<float> weights;  // empty if all are 1
  EdgeIndex index;
  std::vector<GlobalId> keys;  // of each edge's two ends: the same on every rank
  std::vector<float> degrees;  // by target, in the whole graph
  std::vector<float> floors;   // by row: minus infinity without edges, and else 0
  bool is_sampled;
  std::vector<float> multiplicities;  // of a sample: how many edges each stands for

 private:
  mutable Csr targets_of_edge_;
};

}  // namespace graft
