#include "core/src/cluster/inference/shared_link.hpp"

#include <algorithm>

namespace graft::inference {
namespace {

/// A short probe of a slow link may catch a shaper's burst. Its load does not count if a burst explains all that it has
/// over the best of the probes that were timed for long enough.
double highest_load(std::span<const double> loads, std::span<const double> timed_seconds) {
  constexpr double kBurstBytes = 64e3;
  constexpr double kMostGainOfBurst = 1.5;
  double sure = 0;
  for (std::size_t probe = 0; probe < loads.size(); ++probe) {
    if (loads[probe] > sure && timed_seconds[probe] >= seconds_to_be_sure(loads[probe])) sure = loads[probe];
  }

  double highest = sure;
  for (std::size_t probe = 0; probe < loads.size(); ++probe) {
    if (loads[probe] > std::min(kMostGainOfBurst * sure, sure + (kBurstBytes / timed_seconds[probe])))
      highest = std::max(highest, loads[probe]);
  }
  return highest;
}

}  // namespace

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
  sum_up(measurements);
}

SharedLink SharedLink::with_moved(int host, const Measurements& measurements) const {
  SharedLink moved = *this;
  moved.from.flip(host);
  moved.to.flip(host);
  for (const auto* sightings : {&measurements.sent[host], &measurements.received[host]}) {
    for (const auto& [pair, flow_rate, probe] : *sightings)
      moved.load[probe] += (moved.carries(pair) ? flow_rate : 0) - (carries(pair) ? flow_rate : 0);
  }
  moved.sum_up(measurements);
  return moved;
}

void SharedLink::sum_up(const Measurements& measurements) {
  most = highest_load(load, measurements.timed_seconds);

  std::vector<double> full;
  for (const double one : load) {
    if (one >= kFull * most) full.push_back(std::min(one, most));
  }
  std::ranges::sort(full);
  // Above the median, as a link also counts as full when another holds its flows a little below its rate.
  if (!full.empty()) rate = full[full.size() * 2 / 3];
}

}  // namespace graft::inference
