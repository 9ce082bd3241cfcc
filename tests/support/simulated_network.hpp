#pragma once

#include <cstdint>
#include <map>
#include <random>

#include "core/src/cluster/inference/cluster_inference.hpp"

namespace graft::test {

/// So many hosts in 1 to 4 sites. Sites may have one host and may nest, directions may differ, some pairs are slow, and
/// no path is longer than `most_latency_seconds`.
Cluster generate_sites(std::uint64_t seed, int hosts, double most_latency_seconds);

/// PredictionContext probes as a cluster would: flows fill its links, each with a random weight as TCP is not fair, and
/// every reading is off by up to `noise`. It adds up the time that the probes would have taken.
class SimulatedNetwork {
 public:
  SimulatedNetwork(const Cluster& truth, std::uint64_t seed, double noise);

  /// In that probe, counted from 0, a shaper lets each flow pass so many bytes more.
  void add_burst(int probe, double bytes) { bursts_[probe] = bytes; }

  /// The cluster that the profiler makes of it.
  Cluster profile();
  double seconds() const { return seconds_; }

 private:
  std::vector<double> rates(std::span<const RankPair> flows, double least_seconds);
  std::vector<double> latencies(std::span<const RankPair> pairs);
  double longest_round_trip(std::span<const RankPair> pairs) const;
  double draw(double least, double most) { return std::uniform_real_distribution(least, most)(random_); }

  Cluster truth_;
  Network network_;
  std::mt19937_64 random_;
  double noise_;
  double seconds_ = 0;
  int probes_ = 0;
  std::map<int, double> bursts_;
};

/// For each pair alone, and for all pairs across each true uplink together, the rate by `found` over the true one.
std::vector<double> rate_ratios(const Cluster& found, const Cluster& truth);

}  // namespace graft::test
