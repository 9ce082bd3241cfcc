#include "core/src/cluster/inference/site_search.hpp"

#include <algorithm>
#include <unordered_set>

namespace graft::inference {
namespace {

using Sites = std::unordered_set<HostSet>;

/// The uplink of one host is its NIC.
bool is_site(const HostSet& site, int hosts) { return site.count() >= 2 && std::cmp_less(site.count(), hosts - 1); }

SharedLink uplink_of(const HostSet& site, const Measurements& measurements) {
  return {SharedLink::Kind::uplink, site, all_hosts(measurements.hosts()) ^ site, measurements};
}

/// Joins hosts along the fastest sightings first, and adds each group that is clearly faster inside than its next
/// joint. That leaves out a site's hosts with slow NICs; but a host on the wrong side adds flows inside its site to the
/// uplink's load, so moving it lightens the load.
void add_fast_groups(const Measurements& measurements, Sites& sites) {
  struct Group {
    HostSet hosts;
    double joined_at = 0;
  };
  const auto is_lighter = [](const SharedLink& one, const SharedLink& other) { return one.most < 0.99 * other.most; };
  std::vector<Sighting> sightings = measurements.sightings;
  std::ranges::stable_sort(sightings, std::greater(), &Sighting::rate);
  std::vector<Group> group_of(measurements.hosts());
  for (int host = 0; host < measurements.hosts(); ++host) group_of[host].hosts.set(host);
  for (const auto& [pair, rate, probe] : sightings) {
    if (group_of[pair.from].hosts[pair.to]) continue;
    for (const Group& group : {group_of[pair.from], group_of[pair.to]}) {
      if (rate >= kFull * group.joined_at || !is_site(group.hosts, measurements.hosts())) continue;
      sites.insert({group.hosts, move_hosts(uplink_of(group.hosts, measurements), measurements, is_lighter).from});
    }
    const Group joined{group_of[pair.from].hosts | group_of[pair.to].hosts, rate};
    for (int host = 0; host < measurements.hosts(); ++host) {
      if (joined.hosts[host]) group_of[host] = joined;
    }
  }
}

void add_recent_ends(const Measurements& measurements, std::span<const int> unexplained, Sites& sites) {
  constexpr int kRecentProbes = 8;
  std::array<std::array<HostSet, 2>, kRecentProbes> ends{};
  for (const int i : unexplained) {
    const auto& [pair, rate, probe] = measurements.sightings[i];
    if (probe < measurements.probes - kRecentProbes) continue;
    ends[probe % kRecentProbes][0].set(pair.from);
    ends[probe % kRecentProbes][1].set(pair.to);
  }
  for (const auto& [senders, receivers] : ends) sites.insert({senders, receivers});
}

}  // namespace

std::vector<SharedLink> possible_uplinks(const Measurements& measurements, std::span<const int> unexplained,
                                         std::span<const HostSet> hints) {
  const int hosts = measurements.hosts();
  Sites sites(hints.begin(), hints.end());
  if (hosts <= kMostHostsToEnumerate) {
    for (unsigned members = 0; members < (1U << hosts); ++members) sites.emplace(members);
  } else {
    add_fast_groups(measurements, sites);
    add_recent_ends(measurements, unexplained, sites);
    for (const HostSet& site : std::vector(sites.begin(), sites.end())) sites.insert(all_hosts(hosts) ^ site);
  }

  std::vector<SharedLink> uplinks;
  for (const HostSet& site : sites) {
    if (is_site(site, hosts)) uplinks.push_back(uplink_of(site, measurements));
  }
  return uplinks;
}

SharedLink move_hosts(SharedLink uplink, const Measurements& measurements,
                      const std::function<bool(const SharedLink&, const SharedLink&)>& better) {
  const int hosts = measurements.hosts();
  for (int host = 0, since_gain = 0; since_gain < hosts; host = (host + 1) % hosts, ++since_gain) {
    SharedLink moved = uplink.with_moved(host, measurements);
    if (!is_site(moved.from, hosts) || !better(moved, uplink)) continue;
    uplink = std::move(moved);
    since_gain = 0;
  }
  return uplink;
}

}  // namespace graft::inference
