#pragma once

#include "runtime/src/task/metrics.hpp"
#include "runtime/src/task/task.hpp"

namespace graft {

/// The first three must outlive it.
std::shared_ptr<Scorer> make_vertex_scorer(const DatasetInfo& info, const Objective& objective, const Metrics& metrics,
                                           const ScoringSite& site);

}  // namespace graft
