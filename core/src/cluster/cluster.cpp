#include "core/src/cluster/cluster.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <array>

namespace graft {

Cluster uniform_cluster(int ranks) {
  constexpr double kRate = 10'000 * kBytesPerMbit;
  return {std::vector(ranks, RankSpec{.dense_flops = 1e11, .aggregate_bytes = 4e10, .nic = {kRate, kRate, 5e-5}})};
}

std::vector<int> other_ranks(std::span<const int> ranks, int size) {
  std::vector<int> others;
  for (int rank = 0; rank < size; ++rank) {
    if (std::ranges::find(ranks, rank) == ranks.end()) others.push_back(rank);
  }
  return others;
}

Network::Network(const Cluster& cluster) : ranks_(cluster.size()), adds_latencies_(cluster.adds_latencies) {
  if (cluster.fabric) {
    links_ = fabric_.emplace(*cluster.fabric, ranks_).links();
    return;
  }

  paths_.resize(cluster.ranks.size() * cluster.ranks.size());
  for (int rank = 0; rank < ranks_; ++rank) {
    const std::array one{rank};
    add(fmt::format("NIC of rank {}", rank), one, other_ranks(one, ranks_), cluster.ranks[rank].nic);
    if (cluster.ranks[rank].copies.out < kUnlimited)
      add(fmt::format("GPU copies of rank {}", rank), one, other_ranks(one, ranks_), cluster.ranks[rank].copies);
  }

  for (const Uplink& uplink : cluster.uplinks) {
    add(fmt::format("uplink of ranks {}", fmt::join(uplink.ranks, ", ")), uplink.ranks,
        other_ranks(uplink.ranks, ranks_), uplink.rate);
  }
  for (const SlowPair& pair : cluster.pairs) {
    add(fmt::format("link of rank {} with rank {}", pair.first, pair.second), std::array{pair.first},
        std::array{pair.second}, pair.rate);
  }
}

void Network::add(const std::string& name, std::span<const int> inside, std::span<const int> outside,
                  const Duplex& rate) {
  const auto out = static_cast<int>(links_.size());
  links_.push_back({name + " (out)", rate.out, rate.latency_seconds});
  links_.push_back({name + " (in)", rate.in, rate.latency_seconds});
  for (const int near : inside) {
    for (const int far : outside) {
      paths_[(near * ranks_) + far].push_back({out});
      paths_[(far * ranks_) + near].push_back({out + 1});
    }
  }
}

double Network::bandwidth(const Path& path) const {
  double least = kUnlimited;
  for (const auto& [link, share] : path) least = std::min(least, links_[link].bytes_per_second / share);
  return least;
}

double Network::latency(const Path& path) const {
  double seconds = 0;
  for (const Leg& leg : path) {
    const double own = links_[leg.link].latency_seconds;
    seconds = adds_latencies_ ? seconds + own : std::max(seconds, own);
  }
  return seconds;
}

}  // namespace graft
