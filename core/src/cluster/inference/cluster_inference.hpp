#pragma once

#include "core/src/cluster/cluster.hpp"
#include "core/src/cluster/inference/link_probes.hpp"

namespace graft {

/// Finds the NIC rates, shared uplinks, slow pairs and latencies that explain what the probes measure. `cluster` comes
/// with its ranks' host names: ranks on one host are taken to have the same links.
void infer_links(Cluster& cluster, const LinkProbes& probes);

}  // namespace graft
