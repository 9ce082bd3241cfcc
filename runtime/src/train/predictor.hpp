#pragma once

#include "comm/src/transport/transport.hpp"
#include "core/src/config/config.hpp"
#include "runtime/src/model/registry.hpp"
#include "runtime/src/task/task.hpp"

namespace graft {

struct SetUp;

/// Collective: runs the weights of model.init_from, or else the given model's own, on every vertex, and has rank 0
/// write the results.
void predict(Transport& transport, const Config& config, const GivenModel& given = {});

/// Collective: the same, but rank 0 writes the metrics of the predictions into summary.json, and returns its folder.
std::filesystem::path evaluate(Transport& transport, const Config& config, const GivenModel& given = {});

/// Collective: from each rank's `own` counts in full, by Split. Only rank 0 gets it.
Assessment assess_together(const SetUp& ready, const std::vector<MetricCounts>& own);

}  // namespace graft
