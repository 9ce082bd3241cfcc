#pragma once

#include <string>
#include <vector>

namespace graft {

inline constexpr double kBytesPerMbit = 1e6 / 8;

/// Anything that flows compete for: one direction of a NIC, an uplink, a pair, a cable, or a GPU's copies.
struct Link {
  std::string name;
  double bytes_per_second = 0;
  double latency_seconds = 0;
};

/// A link that a flow crosses, and the part of its bytes that do.
struct Leg {
  int link = 0;
  double share = 1;
};

using Path = std::vector<Leg>;

}  // namespace graft
