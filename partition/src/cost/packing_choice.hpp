#pragma once

#include <span>
#include <vector>

#include "core/src/cluster/cluster.hpp"
#include "core/src/cluster/collective_plan.hpp"
#include "partition/src/plan/shard.hpp"
#include "partition/src/plan/workload.hpp"

/// Where rows and gradients are packed.
namespace graft {

/// A link *binds* if, without compression, it would be busy for this part of the time that the ranks compute.
inline constexpr double kBindingLoad = 0.2;

/// The links that bind under these loads.
std::vector<bool> find_binding_links(const Network& network, std::span<const double> link_bytes,
                                     double compute_seconds);

/// The same for both directions, since a gradient returns in the form in which its row came.
Packing packing_of(const Network& network, const Workload& workload, int from, int to);
double bytes_of(const Traffic& traffic, Packing packing, Compression compression);

bool crosses_binding_link(const Network& network, const Workload& workload, const CollectivePlan& collectives);

}  // namespace graft
