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
  // The one progress thread packs about as fast as the second rate, so only compression pays above the first.
  constexpr double kFastestPackedRate = 8000 * kBytesPerMbit;
  constexpr double kFastestCompressedRate = 30'000 * kBytesPerMbit;
  const double rate = std::min(network.bandwidth(from, to), network.bandwidth(to, from));
  const bool is_slow = rate < kFastestPackedRate;
  if (!is_slow && (workload.compression == Compression::none || rate >= kFastestCompressedRate)) return Packing::none;
  const auto binds = [&](const Leg& leg) { return workload.binding_links.empty() || workload.binding_links[leg.link]; };
  if (std::ranges::any_of(network.path(from, to), binds) || std::ranges::any_of(network.path(to, from), binds))
    return Packing::compressed;
  return is_slow ? Packing::zeros : Packing::none;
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
