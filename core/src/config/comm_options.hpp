#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "core/src/config/toggle.hpp"
#include "core/src/kernels/packing.hpp"
#include "core/src/util/names.hpp"

namespace graft {

enum class IslandChoice : std::uint8_t { automatic, mpi, gloo, none };
constexpr auto names_of(IslandChoice /*any*/) { return std::array{"auto", "mpi", "gloo", "none"}; }

struct CommOptions {
  std::vector<std::string> planes;
  double timeout_seconds = 60;
  Compression compress = Compression::none;
  IslandChoice islands = IslandChoice::automatic;
  Toggle cuda_aware = Toggle::automatic;
};

}  // namespace graft
