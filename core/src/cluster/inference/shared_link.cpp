#include "core/src/cluster/inference/shared_link.hpp"

#include <algorithm>

namespace graft::inference {

SharedLink::SharedLink(Kind link_kind, const HostSet& senders, const HostSet& receivers,
                       const Measurements& measurements)
    : kind(link_kind), from(senders), to(receivers), load(measurements.probes) {
  // All that the hosts of the smaller side have sent or received.
  const HostSet& side = from.count() <= to.count() ? from : to;
  for (int host = 0; host < measurements.hosts(); ++host) {
    if (!side[host]) continue;
    for (const Sighting& sighting : &side == &from ? measurements.sent[host] : measurements.received[host])
      load[sighting.probe] += carries(sighting.pair) ? sighting.rate : 0;
  }
  sum_up();
}

SharedLink SharedLink::with_moved(int host, const Measurements& measurements) const {
  SharedLink moved = *this;
  moved.from.flip(host);
  moved.to.flip(host);
  for (const auto* sightings : {&measurements.sent[host], &measurements.received[host]}) {
    for (const auto& [pair, flow_rate, probe] : *sightings)
      moved.load[probe] += (moved.carries(pair) ? flow_rate : 0) - (carries(pair) ? flow_rate : 0);
  }
  moved.sum_up();
  return moved;
}

void SharedLink::sum_up() {
  most = load.empty() ? 0 : std::ranges::max(load);
  std::vector<double> full;
  std::ranges::copy_if(load, std::back_inserter(full), [&](double one) { return one >= kFull * most; });
  std::ranges::sort(full);
  // Above the median, as a link also counts as full when another holds its flows a little below its rate.
  if (!full.empty()) rate = full[full.size() * 2 / 3];
}

}  // namespace graft::inference
