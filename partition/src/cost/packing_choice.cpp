#include "partition/src/cost/packing_choice.hpp"

#include <algorithm>

namespace graft {

std::vector<bool> find_binding_links(const Network& network, std::span<const double> link_bytes,
                                     double compute_seconds) {
  std::vector<bool> binds;
  for (std::size_t index = 0; const Link& link : network.links())
    binds.push_back(link_bytes[index++] / link.bytes_per_second > kBindingLoad * compute_seconds);
  return binds;
}

Packing packing_of(const Network& network, const Workload& workload, int from, int to) {
  // The one progress thread packs a few times as much.
  constexpr double kFastestPackedRate = 8000 * kBytesPerMbit;
  if (std::min(network.bandwidth(from, to), network.bandwidth(to, from)) >= kFastestPackedRate) return Packing::none;
  const auto binds = [&](const Leg& leg) { return workload.binding_links.empty() || workload.binding_links[leg.link]; };
  return std::ranges::any_of(network.path(from, to), binds) || std::ranges::any_of(network.path(to, from), binds)
             ? Packing::compressed
             : Packing::zeros;
}

double bytes_of(const Traffic& traffic, Packing packing, Compression compression) {
  if (packing == Packing::none) return traffic.plain;
  return traffic.packed_as(packing == Packing::compressed ? compression : Compression::none);
}

bool crosses_binding_link(const Network& network, const Workload& workload, const CollectivePlan& collectives) {
  return std::ranges::any_of(collectives.border_pairs(), [&](const std::pair<int, int>& pair) {
    return packing_of(network, workload, pair.first, pair.second) == Packing::compressed;
  });
}

}  // namespace graft
