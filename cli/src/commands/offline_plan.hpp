#pragma once

#include <filesystem>

#include "core/src/config/config.hpp"
#include "runtime/src/model/registry.hpp"

namespace graft {

/// Plans without MPI, for the cluster file or else for `parts` equal ranks, and writes the plan into `out`. Returns
/// each vertex's rank.
std::vector<int> plan_offline(Config config, const std::filesystem::path& out, int parts, const GivenModel& given = {});

}  // namespace graft
