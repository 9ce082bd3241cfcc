#pragma once

#include <deque>
#include <map>

#include "comm/src/probe/probe_flow.hpp"

namespace graft {

/// Timed transfers between any ranks. Rank 0 says what to run; the ranks that take no part in a probe sleep through it.
class Prober {
 public:
  explicit Prober(Transport& transport) : transport_(&transport) {}

  /// Collective: rank 0 runs `lead`, and the others do as its probes say.
  void run(const std::function<void(const LinkProbes&)>& lead);

 private:
  struct ProbeRequest;

  std::vector<double> latencies(std::span<const RankPair> pairs);
  std::vector<double> rates(std::span<const RankPair> flows, double least_seconds);
  double round_trip(RankPair pair) const;
  /// Returns the reading of each pair.
  std::vector<FlowReading> give(const ProbeRequest& request, std::span<const RankPair> pairs);
  /// Returns the readings of the pairs that end here.
  std::vector<FlowReading> carry_out(const ProbeRequest& request);

  Transport* transport_;
  std::map<std::pair<int, int>, double> round_trips_;  // the lower rank first
  ProbeMemory outbox_;
  std::deque<ProbeMemory> inboxes_;
};

}  // namespace graft
