#pragma once

#include <cstdint>

#include "core/src/cluster/inference/measurements.hpp"

namespace graft::inference {

/// One direction of a link that flows from the hosts `from` to the hosts `to` may share, and what it has carried.
struct SharedLink {
  /// A *backplane* is a limit on all traffic together, as where the hosts are containers on one machine. It keeps that
  /// limit from being taken for uplinks, and is no part of the result.
  enum class Kind : std::uint8_t { nic, uplink, backplane };

  SharedLink(Kind link_kind, const HostSet& senders, const HostSet& receivers, const Measurements& measurements);

  /// The uplink that has this host on its other side.
  SharedLink with_moved(int host, const Measurements& measurements) const;

  bool carries(RankPair pair) const { return from[pair.from] && to[pair.to]; }
  bool is_full_in(int probe) const { return load[probe] > 0 && load[probe] >= kFull * most; }
  /// Whether it accounts for the flow's not getting more.
  bool explains(const Sighting& sighting) const { return carries(sighting.pair) && is_full_in(sighting.probe); }

  Kind kind;
  HostSet from;
  HostSet to;
  std::vector<double> load;  // by probe
  double most = 0;           // its rate is no less than this
  double rate = 0;           // a typical load when it is full
  /// It was full of several flows, and slowed one that nothing else can have slowed. So `rate` is its limit, and not
  /// just the most that was asked of it.
  bool is_proven = false;

 private:
  void sum_up(const Measurements& measurements);
};

}  // namespace graft::inference
