#include "comm/src/collectives/nccl_island.hpp"

namespace graft {

std::map<std::string, IslandFactory> built_in_libraries() { return {}; }

}  // namespace graft
