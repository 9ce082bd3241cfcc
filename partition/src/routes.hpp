#pragma once

#include <span>
#include <vector>

#include <graft/core/cluster.hpp>

namespace graft {

/// The cheapest way for a row from each rank to each other: direct, or through ranks that forward it.
class Routes {
 public:
  /// Only the ranks in `relays` forward.
  Routes(const Cluster& cluster, const Network& network, std::span<const int> relays);

  int next_hop(int from, int to) const { return next_[at(from, to)]; }
  /// The time that links and ranks spend on one byte along the route.
  double seconds_per_byte(int from, int to) const { return seconds_[at(from, to)]; }
  bool operator==(const Routes&) const = default;

 private:
  std::size_t at(int from, int to) const { return (static_cast<std::size_t>(from) * ranks_) + to; }

  int ranks_;
  std::vector<int> next_;
  std::vector<double> seconds_;
};

}  // namespace graft
