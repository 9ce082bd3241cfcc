#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <vector>

#include "core/src/config/toggle.hpp"
#include "core/src/util/names.hpp"

namespace graft {

enum class Mapping : std::uint8_t { tree, flat, equal };
constexpr auto names_of(Mapping /*any*/) { return std::array{"tree", "flat", "equal"}; }

struct PlanOptions {
  std::filesystem::path path;
  std::filesystem::path parts;
  Mapping mapping = Mapping::tree;
  bool replicate = true;
  bool relay = true;
  bool partial_sums = true;
  bool prune = true;
  bool drop_ranks = true;
  bool adapt = true;
  std::int64_t coarsen_edges = 4'000'000;
  Toggle recompute = Toggle::automatic;
  Toggle offload = Toggle::automatic;
  Toggle cache = Toggle::automatic;
  /// Whether the next pass may start before all weights are updated. No key names it: it is false where anything but
  /// Graft's own update needs all gradients at once.
  bool defers_gradients = true;
  // Nor does a key name these two, which a running job sets from what its first epochs took.
  std::vector<int> team;   // the ranks to use, if the job fits them; empty to choose
  double work_factor = 1;  // how much longer the ranks compute than the cost model says
};

}  // namespace graft
