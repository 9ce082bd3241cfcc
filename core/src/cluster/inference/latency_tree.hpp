#pragma once

#include "core/src/cluster/inference/measurements.hpp"

namespace graft::inference {

/// Less than this is the noise of a host's scheduler, and no sign of a long cable.
inline constexpr double kLeastLongSeconds = 2e-3;

/// Latencies as the lengths of a tree's branches, which add up along a path.
struct LatencyTree {
  struct Branch {
    HostSet hosts;  // on one side
    double seconds = 0;
  };

  std::vector<double> of_hosts;
  std::vector<Branch> long_branches;  // each with several hosts on both sides
};

/// By neighbour joining, which finds the tree exactly where there is one.
LatencyTree fit_latencies(const PairTable<double>& latency);

}  // namespace graft::inference
