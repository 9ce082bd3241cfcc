#include "core/src/cluster/fabric.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <bit>
#include <ranges>

#include "core/src/graph/ids.hpp"
#include "core/src/util/hash.hpp"

namespace graft {
namespace {

/// One of the ports in `ports`, of which there are at most two.
int pick_port(unsigned ports, std::uint64_t hash) {
  return ports == 3 ? static_cast<int>(hash % 2) : std::countr_zero(ports);
}

}  // namespace

std::string Fabric::Failure::name() const {
  if (kind == kAggregation) return fmt::format("aggregation switch {} of plane {}", number, port);
  return fmt::format("the {} on port {} of rank {}", kind == kCable ? "cable" : "top-of-rack switch", port, rank);
}

Fabric hpn_pod() {
  return {.segments = 15,
          .hosts = 128,
          .rails = 8,
          .tors = 2,
          .planes = 2,
          .aggregation = 60,
          .cores = 8,
          .port_bytes = 200e3 * kBytesPerMbit,
          .host_bytes = 1600e3 * kBytesPerMbit,
          .oversubscription = (128.0 * 200) / (60 * 400),
          .core_oversubscription = 15,
          .disjoint_paths = true};
}

Fabric clos_network() {
  return {.pods = 16,
          .segments = 32,
          .hosts = 4,
          .rails = 8,
          .tor_per_rail = false,
          .aggregation = 32,
          .cores = 32,
          .port_bytes = 400e3 * kBytesPerMbit,
          .host_bytes = 1600e3 * kBytesPerMbit};
}

FabricMap::FabricMap(Fabric fabric, int ranks)
    : fabric_(std::move(fabric)), working_ports_(ranks, fabric_.tors == 2 ? 3 : 1) {
  for (int rank = 0; rank < ranks; ++rank) {
    const int host = rank / fabric_.rails;
    const int segment = fabric_.spread ? host % (fabric_.pods * fabric_.segments) : host / fabric_.hosts;
    places_.push_back({segment / fabric_.segments, segment, host, rank % fabric_.rails});
    segments_ = std::max(segments_, segment + 1);
    pods_ = std::max(pods_, places_.back().pod + 1);
  }

  for (const Fabric::Failure& failure : fabric_.failed) {
    for (int rank = 0; rank < ranks && failure.kind != Fabric::Failure::kAggregation; ++rank) {
      const bool is_hit =
          failure.kind == Fabric::Failure::kCable ? rank == failure.rank : tor_of(rank, 0) == tor_of(failure.rank, 0);
      if (is_hit) working_ports_[rank] &= ~(1U << static_cast<unsigned>(failure.port));
    }
  }

  drop_dead_planes();

  const double nic = fabric_.tors * fabric_.port_bytes;
  const double in_pod = nic / std::max(1.0, fabric_.oversubscription);
  sustained_ = {fabric_.host_bytes, nic, in_pod,
                std::min(in_pod, nic / fabric_.oversubscription / fabric_.core_oversubscription)};

  const std::int64_t aggregation = ways(fabric_.aggregation);
  const std::array<std::int64_t, 4> cables{ranks, std::int64_t{ranks} * fabric_.tors,
                                           aggregation * segments_ * tors_in_segment(),
                                           pods_ > 1 ? aggregation * pods_ * fabric_.planes * ways(fabric_.cores) : 0};
  for (std::size_t block = 0; block < cables.size(); ++block) first_[block + 1] = first_[block] + (2 * cables[block]);
}

std::string FabricMap::host_name(int rank) const {
  return fmt::format("segment{}-host{}", places_[rank].segment, places_[rank].host);
}

int FabricMap::tor_of(int rank, int port) const {
  return (places_[rank].segment * tors_in_segment()) + (fabric_.tor_per_rail ? places_[rank].rail * fabric_.tors : 0) +
         port;
}

FabricMap::Tier FabricMap::tier(int from, int to) const {
  const Place& a = places_[from];
  const Place& b = places_[to];
  if (a.host == b.host) return kHost;
  if (a.segment == b.segment && (a.rail == b.rail || !fabric_.tor_per_rail)) return kTor;
  return a.pod == b.pod ? kPod : kCore;
}

int FabricMap::on_rail_of(int from, int to) const {
  const int mate = from - places_[from].rail + places_[to].rail;
  return tier(from, to) == kPod && places_[from].segment == places_[to].segment && mate < count_of(places_) ? mate : to;
}

bool FabricMap::has_failed(int pod, int plane, int aggregation) const {
  return std::ranges::any_of(fabric_.failed, [&](const Fabric::Failure& failure) {
    return failure.kind == Fabric::Failure::kAggregation && places_[failure.rank].pod == pod && failure.port == plane &&
           failure.number == aggregation;
  });
}

int FabricMap::working_aggregation(int pod, int plane) const {
  int working = 0;
  for (int number = 0; number < fabric_.aggregation; ++number) working += has_failed(pod, plane, number) ? 0 : 1;
  return working;
}

/// A core switch joins the aggregation switches of one number, so a plane needs a number that works in all pods.
bool FabricMap::is_whole(int plane, int aggregation) const {
  return std::ranges::none_of(std::views::iota(0, pods_), [&](int pod) { return has_failed(pod, plane, aggregation); });
}

void FabricMap::drop_dead_planes() {
  const auto ranks = std::views::iota(0, count_of(places_));
  const bool shares_switches = std::ranges::all_of(ranks, [&](int rank) { return tor_of(rank, 0) == tor_of(0, 0); });
  for (int port = 0; port < fabric_.tors && !shares_switches; ++port) {
    if (std::ranges::any_of(std::views::iota(0, fabric_.aggregation),
                            [&](int number) { return is_whole(plane_of(port), number); }))
      continue;
    for (unsigned& ports : working_ports_) ports &= ~(1U << static_cast<unsigned>(port));
  }
}

bool FabricMap::is_connected() const {
  const auto has = [&](unsigned ports) { return std::ranges::count(working_ports_, ports) > 0; };
  const bool joins_planes = fabric_.planes == 1 && working_aggregation(0, 0) > 0;
  return places_.back().host == 0 || (!has(0) && (joins_planes || !has(1) || !has(2)));
}

Fabric::Failure FabricMap::working_part(Fabric::Failure::Kind kind, int rank) const {
  Fabric::Failure part{kind, rank, working_ports_[rank] == 2 ? 1 : 0};
  if (kind != Fabric::Failure::kAggregation) return part;
  part.port = plane_of(part.port);
  while (part.number + 1 < fabric_.aggregation && !is_whole(part.port, part.number)) ++part.number;
  return part;
}

std::vector<Link> FabricMap::links() const {
  std::vector<Link> links;
  const auto add = [&](const std::string& name, double rate, int hops) {
    for (const char* direction : {" (out)", " (in)"})
      links.push_back({name + direction, rate, hops * fabric_.latency_seconds});
  };
  const auto add_uplinks = [&](const std::string& of, int count, double all, int hops) {
    for (int i = 0; i < ways(count); ++i)
      add(ways(count) == 1 ? "uplinks of " + of : fmt::format("uplink {} of {}", i, of), all / ways(count), hops);
  };
  const auto still_working = [&](int pod, int plane) {
    return fabric_.disjoint_paths ? 1.0 * std::max(1, working_aggregation(pod, plane)) / fabric_.aggregation : 1.0;
  };

  const int ranks = count_of(places_);
  for (int rank = 0; rank < ranks; ++rank)
    add(fmt::format("link of rank {} within its host", rank), fabric_.host_bytes, 1);
  for (int port = 0; port < ranks * fabric_.tors; ++port)
    add(fmt::format("port {} of rank {}", port % fabric_.tors, port / fabric_.tors), fabric_.port_bytes, 1);

  const double tor_up =
      fabric_.port_bytes * fabric_.hosts * (fabric_.tor_per_rail ? 1 : fabric_.rails) / fabric_.oversubscription;
  for (int tor = 0; tor < segments_ * tors_in_segment(); ++tor) {
    const int segment = tor / tors_in_segment();
    add_uplinks(fmt::format("top-of-rack switch {} of segment {}", tor % tors_in_segment(), segment),
                fabric_.aggregation, tor_up * still_working(segment / fabric_.segments, plane_of(tor % fabric_.tors)),
                2);
  }

  const double plane_up =
      tor_up * fabric_.segments * tors_in_segment() / fabric_.planes / fabric_.core_oversubscription;
  const int switches = ways(fabric_.aggregation);
  for (int index = 0; pods_ > 1 && index < pods_ * fabric_.planes * switches; ++index) {
    const int plane = index / switches % fabric_.planes;
    const int pod = index / switches / fabric_.planes;
    add_uplinks(
        fmt::format("{}plane {} of pod {}",
                    switches == 1 ? "" : fmt::format("aggregation switch {} of ", index % switches), plane, pod),
        fabric_.cores, plane_up / switches * still_working(pod, plane), 3);
  }
  return links;
}

Leg FabricMap::leg(Block block, int index, bool inward, double share) const {
  return {static_cast<int>(first_[block]) + (2 * index) + (inward ? 1 : 0), share};
}

/// From port `up` of one rank to port `down` of the other.
void FabricMap::add_route(int from, int up, int to, int down, double share, Path& path) const {
  path.push_back(leg(kPorts, (from * fabric_.tors) + up, false, share));
  path.push_back(leg(kPorts, (to * fabric_.tors) + down, true, share));
  if (tor_of(from, up) == tor_of(to, down)) return;

  const int plane = plane_of(up);
  const int switches = ways(fabric_.aggregation);
  std::uint64_t hash = mix(mix(1, from), to);
  const auto next_hash = [&](int choices) { return static_cast<int>((hash = mix(hash, 0)) % choices); };
  int via = next_hash(switches);
  while (switches > 1 && (has_failed(places_[from].pod, plane, via) || has_failed(places_[to].pod, plane, via)))
    via = next_hash(switches);
  path.push_back(leg(kTorUplinks, (tor_of(from, up) * switches) + via, false, share));
  path.push_back(leg(kTorUplinks, (tor_of(to, down) * switches) + via, true, share));
  if (places_[from].pod == places_[to].pod) return;

  const int core = next_hash(ways(fabric_.cores));
  for (const int rank : {from, to}) {
    const int aggregation = (((places_[rank].pod * fabric_.planes) + plane) * switches) + via;
    path.push_back(leg(kCoreUplinks, (aggregation * ways(fabric_.cores)) + core, rank == to, share));
  }
}

Path FabricMap::path(int from, int to) const {
  constexpr std::size_t kMostLegs = 12;
  if (from == to) return {};
  if (tier(from, to) == kHost) return {leg(kHostLinks, from, false, 1), leg(kHostLinks, to, true, 1)};

  Path path;
  path.reserve(kMostLegs);
  const unsigned common = working_ports_[from] & working_ports_[to];
  const std::uint64_t hash = mix(mix(0, from), to);
  if (fabric_.disjoint_paths && common == 3) {
    for (const int port : {0, 1}) add_route(from, port, to, port, 0.5, path);
  } else if (common != 0 && (fabric_.planes == 2 || fabric_.disjoint_paths || tier(from, to) == kTor)) {
    add_route(from, pick_port(common, hash), to, pick_port(common, hash), 1, path);
  } else {
    add_route(from, pick_port(working_ports_[from], hash), to, pick_port(working_ports_[to], hash / 2), 1, path);
  }
  return path;
}

}  // namespace graft
