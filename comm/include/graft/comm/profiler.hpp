#pragma once

#include <span>
#include <vector>

#include <graft/comm/transport.hpp>
#include <graft/core/cluster.hpp>
#include <graft/core/host.hpp>

namespace graft {

/// Collective: every rank's host, by rank.
std::vector<Host> gather_hosts(Transport& transport);

/// Collective: measures the ranks, with the threads that they run now, and their links. All ranks get the result.
Cluster measure_cluster(Transport& transport, std::span<const Host> hosts);

}  // namespace graft
