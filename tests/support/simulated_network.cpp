#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/support/simulated_network.hpp"

namespace graft::test {
namespace {

/// Progressive filling: all flows rise in proportion to their weights, and each stops when a link of its path is full.
std::vector<double> share_links(const Network& network, std::span<const RankPair> flows, std::vector<double> weights) {
  std::vector<double> room;
  for (const Link& link : network.links()) room.push_back(link.bytes_per_second);
  std::vector<Path> paths;
  for (const RankPair flow : flows) paths.push_back(network.path(flow.from, flow.to));
  std::vector<double> rates(flows.size());
  while (std::ranges::max(weights) > 0) {
    std::vector<double> demand(room.size());
    for (std::size_t i = 0; i < flows.size(); ++i) {
      for (const Leg& leg : paths[i]) demand[leg.link] += weights[i];
    }
    double rise = kUnlimited;
    for (std::size_t link = 0; link < room.size(); ++link) {
      if (demand[link] > 0) rise = std::min(rise, room[link] / demand[link]);
    }
    for (std::size_t link = 0; link < room.size(); ++link) room[link] -= rise * demand[link];
    for (std::size_t i = 0; i < flows.size(); ++i) {
      rates[i] += rise * weights[i];
      if (std::ranges::any_of(paths[i], [&](const Leg& leg) { return room[leg.link] < 1; })) weights[i] = 0;
    }
  }
  return rates;
}

double rate_across(const Network& network, std::span<const int> from, std::span<const int> to) {
  std::vector<RankPair> flows;
  for (const int sender : from) {
    for (const int receiver : to) flows.push_back({sender, receiver});
  }
  const std::vector<double> rates = share_links(network, flows, std::vector(flows.size(), 1.0));
  return std::reduce(rates.begin(), rates.end());
}

}  // namespace

Cluster generate_sites(std::uint64_t seed, int hosts, double most_latency_seconds) {
  std::mt19937_64 random(seed);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  const auto fraction = [&] { return std::uniform_real_distribution()(random); };
  const auto draw_rates = [&](double least_mbit, double most_mbit) {
    const double rate = least_mbit * std::pow(most_mbit / least_mbit, fraction()) * kBytesPerMbit;
    const double other = below(3) == 0 ? rate / (2 + below(4)) : rate;
    return below(2) == 0 ? Duplex{rate, other} : Duplex{other, rate};
  };

  Cluster cluster{.adds_latencies = true};
  const double scale = below(4) == 0 ? 100 : 1;  // up to 100 Gbit/s
  for (int host = 0; host < hosts; ++host) {
    Duplex nic = below(3) == 0 ? draw_rates(20 * scale, 500 * scale)
                               : Duplex{1000 * scale * kBytesPerMbit, 1000 * scale * kBytesPerMbit};
    nic.latency_seconds = 5e-5;
    cluster.ranks.push_back({.host = std::to_string(host), .dense_flops = 1e11, .aggregate_bytes = 4e10, .nic = nic});
  }

  const int sites = 1 + below(std::min(4, hosts));
  std::vector<int> site_of(hosts);
  for (int host = 0; host < hosts; ++host) site_of[host] = host < sites ? host : below(sites);
  std::ranges::shuffle(site_of, random);
  std::vector<int> parent(sites);
  for (int site = 2; site < sites; ++site) parent[site] = below(site);
  for (int site = 1; site < sites; ++site) {
    Uplink& uplink = cluster.uplinks.emplace_back(Uplink{{}, draw_rates(10 * scale, 1500 * scale)});
    uplink.rate.latency_seconds = below(4) == 0 ? 0 : fraction() * most_latency_seconds / (sites - 1);
    for (int host = 0; host < hosts; ++host) {
      int above = site_of[host];
      while (above > site) above = parent[above];
      if (above == site) uplink.ranks.push_back(host);
    }
  }

  const Network without_pairs(cluster);
  for (int pairs = below(3), first = below(hosts); pairs > 0; --pairs, first = (first + 1) % hosts) {
    const int second = (first + 1 + below(hosts - 1)) % hosts;
    const double rate = std::min(without_pairs.bandwidth(first, second), without_pairs.bandwidth(second, first));
    const double slow = rate / (2 + below(20));
    cluster.pairs.push_back({first, second, {slow, slow}});
  }
  return cluster;
}

SimulatedNetwork::SimulatedNetwork(const Cluster& truth, std::uint64_t seed, double noise)
    : truth_(truth), network_(truth), random_(seed), noise_(noise) {}

Cluster SimulatedNetwork::profile() {
  Cluster found{truth_.ranks};
  for (RankSpec& rank : found.ranks) rank.nic = {};
  infer_links(found, {[&](std::span<const RankPair> pairs) { return latencies(pairs); },
                      [&](std::span<const RankPair> flows, double seconds) { return rates(flows, seconds); },
                      [&] { return seconds_; }});
  return found;
}

double SimulatedNetwork::longest_round_trip(std::span<const RankPair> pairs) const {
  double seconds = 0;
  for (const auto [from, to] : pairs) seconds = std::max(seconds, 2 * network_.latency(from, to));
  return seconds;
}

std::vector<double> SimulatedNetwork::rates(std::span<const RankPair> flows, double least_seconds) {
  // Orders go out, the queues drain and the readings come back.
  constexpr double kOverheadSeconds = 0.03;
  const double round_trip = longest_round_trip(flows);
  seconds_ += ProbeTimes::for_round_trip(round_trip, least_seconds).seconds() + kOverheadSeconds + (3 * round_trip);
  std::vector<double> weights(flows.size());
  for (double& weight : weights) weight = draw(1, 2);
  std::vector<double> shares = share_links(network_, flows, weights);
  for (double& share : shares) share *= draw(1 - noise_, 1 + noise_);
  const double burst_rate = bursts_[probes_++] / ProbeTimes::for_round_trip(0, least_seconds).timed_seconds;
  for (double& rate : shares) rate += burst_rate;
  return shares;
}

std::vector<double> SimulatedNetwork::latencies(std::span<const RankPair> pairs) {
  constexpr double kSecondsPerPing = 2e-5;
  seconds_ += 8 * (longest_round_trip(pairs) + (kSecondsPerPing * truth_.size()));
  std::vector<double> seconds;
  for (const auto [from, to] : pairs) {
    const double exact = network_.latency(from, to);
    seconds.push_back(exact + draw(0, std::min(1e-3, exact / 4)));  // a poller that has waited long sleeps long
  }
  return seconds;
}

std::vector<double> rate_ratios(const Cluster& found, const Cluster& truth) {
  const Network inferred(found);
  const Network real(truth);
  std::vector<double> ratios;
  for (int from = 0; from < truth.size(); ++from) {
    for (const int to : other_ranks(std::array{from}, truth.size()))
      ratios.push_back(inferred.bandwidth(from, to) / real.bandwidth(from, to));
  }
  for (const Uplink& uplink : truth.uplinks) {
    const std::vector<int> outside = other_ranks(uplink.ranks, truth.size());
    ratios.push_back(rate_across(inferred, uplink.ranks, outside) / rate_across(real, uplink.ranks, outside));
    ratios.push_back(rate_across(inferred, outside, uplink.ranks) / rate_across(real, outside, uplink.ranks));
  }
  return ratios;
}

}  // namespace graft::test
