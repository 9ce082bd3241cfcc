#pragma once

#include <map>
#include <string>

#include <graft/comm/island.hpp>

namespace graft {

/// NCCL in a build for CUDA, on the GPU of the thread that makes the island; otherwise none.
std::map<std::string, IslandFactory> built_in_libraries();

}  // namespace graft
