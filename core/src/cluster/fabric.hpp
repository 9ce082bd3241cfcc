#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "core/src/cluster/link.hpp"

namespace graft {

/// A data centre's network, by its rules; docs/fabric.md explains each.
struct Fabric {
  struct Failure {
    enum Kind : std::uint8_t { kCable, kTor, kAggregation };

    Kind kind = kCable;
    int rank = 0;    // whose cable or top-of-rack switch it is, or in whose pod
    int port = 0;    // or plane
    int number = 0;  // of an aggregation switch

    std::string name() const;
  };

  int pods = 1;
  int segments = 1;  // in a pod
  int hosts = 1;     // in a segment
  int rails = 1;     // the ranks of a host, each with a NIC
  bool tor_per_rail = true;
  int tors = 1;  // the ports of a NIC
  int planes = 1;
  int aggregation = 1;  // switches in a plane of a pod
  int cores = 1;        // uplinks of an aggregation switch
  double port_bytes = 0;
  double host_bytes = 0;
  double latency_seconds = 5e-6;
  double oversubscription = 1;
  double core_oversubscription = 1;
  bool disjoint_paths = false;
  bool spread = false;  // the job's hosts take the segments in turn, and do not fill one first
  std::vector<Failure> failed;
};

Fabric hpn_pod();
/// Three tiers of switches with 64 ports of 400 Gbit/s.
Fabric clos_network();

/// Where the ranks of a job lie in a fabric, and which links a flow crosses. It keeps nothing for a pair.
class FabricMap {
 public:
  /// The widest part of the fabric that a flow enters.
  enum Tier : std::uint8_t { kHost, kTor, kPod, kCore };

  struct Place {
    int pod = 0;
    int segment = 0;  // these two count through the whole fabric
    int host = 0;
    int rail = 0;
  };

  FabricMap(Fabric fabric, int ranks);

  const Place& place(int rank) const { return places_[rank]; }
  std::string host_name(int rank) const;
  Tier tier(int from, int to) const;
  /// What a rank gets while all ranks use this tier.
  double sustained_bytes(Tier tier) const { return sustained_[tier]; }
  /// The rank on the host of `from` that shares a top-of-rack switch with `to`; `to` itself if there is none.
  int on_rail_of(int from, int to) const;

  std::int64_t link_count() const { return first_.back(); }
  std::vector<Link> links() const;
  /// Needs `is_connected`.
  Path path(int from, int to) const;
  /// Whether the failures leave every pair of ranks a path.
  bool is_connected() const;
  /// One that the rank depends on, and that has not failed yet.
  Fabric::Failure working_part(Fabric::Failure::Kind kind, int rank) const;

 private:
  enum Block : std::uint8_t { kHostLinks, kPorts, kTorUplinks, kCoreUplinks };

  int tors_in_segment() const { return (fabric_.tor_per_rail ? fabric_.rails : 1) * fabric_.tors; }
  int tor_of(int rank, int port) const;
  int plane_of(int port) const { return port % fabric_.planes; }
  bool has_failed(int pod, int plane, int aggregation) const;
  bool is_whole(int plane, int aggregation) const;
  void drop_dead_planes();
  int working_aggregation(int pod, int plane) const;
  /// Under disjoint paths a switch's uplinks share their load evenly, and count as one link.
  int ways(int uplinks) const { return fabric_.disjoint_paths ? 1 : uplinks; }
  Leg leg(Block block, int index, bool inward, double share) const;
  void add_route(int from, int up, int to, int down, double share, Path& path) const;

  Fabric fabric_;
  std::vector<Place> places_;
  int segments_ = 0;  // in use
  int pods_ = 0;
  std::vector<unsigned> working_ports_;  // by rank, a bit for each
  std::array<double, 4> sustained_{};
  std::array<std::int64_t, 5> first_{};  // link of each Block
};

}  // namespace graft
