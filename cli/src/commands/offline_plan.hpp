#pragma once

#include <filesystem>

#include "core/src/config/config.hpp"

namespace graft {

/// Plans without MPI, for the cluster file or else for `parts` equal ranks, and writes the plan into `out`.
void plan_offline(Config config, const std::filesystem::path& out, int parts);

}  // namespace graft
