#include "core/src/cluster/inference/latency_tree.hpp"

#include <algorithm>
#include <numeric>

namespace graft::inference {
namespace {

/// The two groups that are nearest to each other, given how far each is from all the rest.
RankPair find_neighbours(const PairTable<double>& distance, std::span<const int> groups,
                         std::span<const double> remoteness) {
  RankPair nearest;
  double least = kUnlimited;
  for (const int a : groups) {
    for (const int b : groups) {
      const double apart = distance[{a, b}] - remoteness[a] - remoteness[b];
      if (a < b && apart < least) {
        least = apart;
        nearest = {a, b};
      }
    }
  }
  return nearest;
}

}  // namespace

LatencyTree fit_latencies(const PairTable<double>& latency) {
  const int hosts = latency.hosts();
  LatencyTree tree{std::vector(hosts, latency[{0, hosts - 1}] / 2)};
  if (hosts <= 2) return tree;

  // A group goes by the number of its first host.
  std::vector<int> groups = other_ranks({}, hosts);
  std::vector<HostSet> members(hosts);
  std::ranges::transform(groups, members.begin(), only_host);
  const auto add_branch = [&](int group, double seconds) {
    const auto inside = static_cast<int>(members[group].count());
    if (inside == 1) tree.of_hosts[group] = std::max(0.0, seconds);
    if (inside > 1 && inside < hosts - 1 && seconds >= kLeastLongSeconds)
      tree.long_branches.push_back({members[group], seconds});
  };

  PairTable<double> distance = latency;
  while (groups.size() > 2) {
    std::vector<double> remoteness(hosts);
    for (const int a : groups) {
      for (const int b : groups) remoteness[a] += distance[{a, b}] / (count_of(groups) - 2);
    }
    const auto [a, b] = find_neighbours(distance, groups, remoteness);
    const double between = distance[{a, b}];
    const double to_a = (between + remoteness[a] - remoteness[b]) / 2;
    add_branch(a, to_a);
    add_branch(b, between - to_a);
    std::erase(groups, b);
    members[a] |= members[b];
    for (const int other : groups) {
      if (other == a) continue;
      distance[{a, other}] = distance[{other, a}] = (distance[{a, other}] + distance[{b, other}] - between) / 2;
    }
  }

  add_branch(std::ranges::min(groups, {}, [&](int group) { return members[group].count(); }),
             distance[{groups[0], groups[1]}]);
  return tree;
}

}  // namespace graft::inference
