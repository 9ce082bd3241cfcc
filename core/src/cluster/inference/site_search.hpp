#pragma once

#include <functional>

#include "core/src/cluster/inference/shared_link.hpp"

namespace graft::inference {

/// Among so few hosts, every set of them is tried as a site.
inline constexpr int kMostHostsToEnumerate = 10;

/// The uplinks that might explain these sightings. Among many hosts, they are those of the `hints`, of the groups that
/// are fast inside, and of the ends of a recent probe's unexplained flows.
std::vector<SharedLink> possible_uplinks(const Measurements& measurements, std::span<const int> unexplained,
                                         std::span<const HostSet> hints);

/// Moves one host after another to the other side, for as long as that makes the uplink `better`.
SharedLink move_hosts(SharedLink uplink, const Measurements& measurements,
                      const std::function<bool(const SharedLink&, const SharedLink&)>& better);

}  // namespace graft::inference
