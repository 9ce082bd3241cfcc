#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/src/kernels/edges.hpp"
#include "runtime/src/exchange/prepared_step.hpp"

namespace graft {

/// A step that runs the same exchange, and has the inputs and then the ghosts as its targets.
Step fetch_step(const Step& step);

/// The edges of a step without partial sums, one by one. Their *sources* are the input rows and then the ghosts.
/// In a step by relation, the *targets* of all its edges are its bundles.
struct StepEdges {
  static constexpr int kAllRelations = -1;

  StepEdges(const PreparedStep& prepared, std::span<const GlobalId> input_ids, int relation = kAllRelations);

  Index size() const { return count_of(index.target_of_edge); }

  /// A row for each edge, made on first use.
  const Csr& targets_of_edge() const;

  EdgeIndex index;
  std::vector<GlobalId> keys;   // of each edge's two ends: the same on every rank
  std::vector<float> weights;   // empty if all are 1
  std::vector<float> divisors;  // of each target's mean
  /// The `fetch_step`; none if no rank sends anything, and for one relation's edges.
  std::shared_ptr<PreparedStep> fetch;

 private:
  mutable Csr targets_of_edge_;
};

}  // namespace graft
