#pragma once

#include <span>
#include <vector>

#include "comm/src/planes/planes.hpp"
#include "core/src/cluster/cluster.hpp"
#include "core/src/cluster/host.hpp"

namespace graft {

/// Collective: every rank's host, by rank.
std::vector<Host> gather_hosts(Transport& transport);

/// Times this rank's device for about so many seconds, and calls the function once when it is about to start.
using DeviceProbe = std::function<RankSpec(double seconds, const std::function<void()>& start_together)>;

/// Collective: measures the ranks, with the threads that they run now, and their links. All ranks get the result.
/// Without a `probe`, this rank computes on its processor.
Cluster measure_cluster(Transport& transport, std::span<const Host> hosts, const DeviceProbe& probe = {});

/// Collective: what each plane alone gives a host, while every host sends to the next. None if there is only one host.
std::vector<PlaneRate> measure_planes(PlaneTransport& planes, std::span<const Host> hosts);

}  // namespace graft
