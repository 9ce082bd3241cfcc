#pragma once

#include <span>
#include <vector>

#include "core/src/cluster/cluster.hpp"

namespace graft {

/// The cheapest way for a row from each rank to each other: direct, or through ranks that forward it. In a fabric, the
/// one detour is through the sender's host to the receiver's rail.
class Routes {
 public:
  /// Only the ranks in `relays` forward.
  Routes(const Cluster& cluster, const Network& network, std::span<const int> relays);

  int next_hop(int from, int to) const { return fabric_ != nullptr ? next_in_fabric(from, to) : next_[at(from, to)]; }
  /// The time that links and ranks spend on one byte along the route.
  double seconds_per_byte(int from, int to) const {
    return fabric_ != nullptr ? seconds_in_fabric(from, to) : seconds_[at(from, to)];
  }
  /// About how many links work at once in a cut among so many groups. In a fabric, every rank has its own.
  double links_at_once(double sides, double ranks) const { return fabric_ != nullptr ? ranks : sides; }
  bool has_detours() const { return has_detours_; }

 private:
  std::size_t at(int from, int to) const { return (static_cast<std::size_t>(from) * ranks_) + to; }
  void find_shortest(const Network& network, std::span<const int> relays);
  int next_in_fabric(int from, int to) const;
  double seconds_in_fabric(int from, int to) const;

  int ranks_;
  const FabricMap* fabric_;
  std::vector<double> handling_;  // by rank: its seconds for a byte
  std::vector<bool> forwards_;
  bool has_detours_ = false;
  std::vector<int> next_;  // these two are of all pairs, and empty in a fabric
  std::vector<double> seconds_;
};

}  // namespace graft
