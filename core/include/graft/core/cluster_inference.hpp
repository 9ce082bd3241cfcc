#pragma once

#include <functional>
#include <span>

#include <graft/core/cluster.hpp>

namespace graft {

struct RankPair {
  int from = 0;
  int to = 0;
};

struct LinkProbes {
  /// Runs all the flows at once, each with equally many bytes, and returns their bytes a second together.
  std::function<double(std::span<const RankPair>)> rate;
  /// The one-way latency in seconds.
  std::function<double(RankPair)> latency;
};

/// Finds the NIC rates, shared uplinks and slow pairs that explain what the probes measure. `cluster` comes with its
/// ranks' host names: ranks on one host are taken to have the same links.
void infer_links(Cluster& cluster, const LinkProbes& probes);

}  // namespace graft
