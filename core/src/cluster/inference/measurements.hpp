#pragma once

#include <bitset>
#include <span>
#include <vector>

#include "core/src/cluster/cluster.hpp"
#include "core/src/cluster/inference/link_probes.hpp"
#include "core/src/graph/ids.hpp"

/// The inference of links works on hosts, which are numbered from 0, so a RankPair here names two hosts.
namespace graft::inference {

using HostSet = std::bitset<kMaxListedRanks>;

/// A link is *full* in a probe that puts this part of the most that it was ever seen to carry on it.
inline constexpr double kFull = 0.83;

/// A value for each ordered pair of hosts.
template <class T>
class PairTable {
 public:
  explicit PairTable(int hosts) : hosts_(hosts), values_(static_cast<std::size_t>(hosts) * hosts) {}

  int hosts() const { return hosts_; }
  T& operator[](RankPair pair) { return values_[(pair.from * hosts_) + pair.to]; }
  const T& operator[](RankPair pair) const { return values_[(pair.from * hosts_) + pair.to]; }

 private:
  int hosts_;
  std::vector<T> values_;
};

inline HostSet only_host(int host) { return HostSet().set(host); }
inline HostSet all_hosts(int hosts) { return ~HostSet() >> (kMaxListedRanks - hosts); }

/// Flows to run together, and for how long at least to time them.
struct Probe {
  std::vector<RankPair> flows;
  double least_seconds = 0;
};

/// The time in which a flow moves so much that a shaper's burst, or one large packet, counts for little.
inline double seconds_to_be_sure(double rate) { return std::min(0.25, 250e3 / rate); }

/// What one flow got in one probe.
struct Sighting {
  RankPair pair;
  double rate = 0;
  int probe = 0;
};

/// All that the probes have shown so far.
struct Measurements {
  explicit Measurements(int hosts) : latency(hosts), best_rate(hosts), sent(hosts), received(hosts) {}

  int hosts() const { return latency.hosts(); }

  void add_probe(const Probe& probe, std::span<const double> rates) {
    const std::vector<RankPair>& flows = probe.flows;
    timed_seconds.push_back(ProbeTimes::for_round_trip(0, probe.least_seconds).timed_seconds);
    for (std::size_t i = 0; i < flows.size(); ++i) {
      sightings.push_back({flows[i], rates[i], probes});
      sent[flows[i].from].push_back(sightings.back());
      received[flows[i].to].push_back(sightings.back());
      best_rate[flows[i]] = std::max(best_rate[flows[i]], rates[i]);
    }
    ++probes;
  }

  /// Whether the same pair has done clearly better, so that other flows, and no limit of its own, held it back.
  bool was_slowed(const Sighting& sighting) const { return sighting.rate < kFull * best_rate[sighting.pair]; }

  bool is_sure(const Sighting& sighting) const {
    return timed_seconds[sighting.probe] >= seconds_to_be_sure(best_rate[sighting.pair]);
  }

  PairTable<double> latency;
  PairTable<double> best_rate;  // 0 for a pair that has not been probed
  std::vector<Sighting> sightings;
  std::vector<std::vector<Sighting>> sent;      // the same, by sender
  std::vector<std::vector<Sighting>> received;  // and by receiver
  std::vector<double> timed_seconds;            // by probe, at least
  int probes = 0;
};

}  // namespace graft::inference
