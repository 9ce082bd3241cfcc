#pragma once

#include <memory>
#include <span>
#include <vector>

#include <graft/core/kernels/edges.hpp>

#include "hop.hpp"

namespace graft {

/// The edges of a step without partial sums, one by one. Their *sources* are the input rows and then the ghosts.
struct StepEdges {
  StepEdges(const Step& step, std::span<const GlobalId> input_ids);

  Index size() const { return count_of(index.target_of_edge); }

  EdgeIndex index;
  std::vector<GlobalId> keys;  // of each edge's two ends: the same on every rank
  std::vector<float> weights;  // empty if all are 1
  /// A step that runs the same exchange and has the sources as its targets; none if no rank sends anything.
  std::shared_ptr<Hop> fetch;
};

}  // namespace graft
