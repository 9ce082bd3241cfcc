#pragma once

#include "runtime/src/task/metrics.hpp"
#include "runtime/src/task/task.hpp"

namespace graft {

/// All of it must outlive a scorer.
struct VertexSettings {
  const DatasetInfo* info = nullptr;
  const Objective* objective = nullptr;
  const Metrics* metrics = nullptr;
  const Batching* batching = nullptr;
  std::int64_t seed = 0;
};

std::shared_ptr<Scorer> make_vertex_scorer(const VertexSettings& settings, const ScoringSite& site);

}  // namespace graft
