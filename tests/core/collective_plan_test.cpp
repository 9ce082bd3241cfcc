#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "core/src/cluster/collective_plan.hpp"
#include "tests/support/random_plans.hpp"

namespace graft::test {
namespace {

using Islands = std::vector<std::vector<int>>;

constexpr Duplex kSlow{10 * kBytesPerMbit, 10 * kBytesPerMbit, 1e-4};

CollectivePlan plan_for(const Cluster& cluster, IslandReach reach = IslandReach::any) {
  return plan_collectives(cluster, Network(cluster), other_ranks({}, cluster.size()), 16e6, reach);
}

TEST(CollectivePlan, IslandsFollowTheTreeTheDevicesAndTheReach) {
  Cluster cluster = even_cluster(5);
  EXPECT_EQ(plan_for(cluster).islands, (Islands{{0, 1, 2, 3, 4}}));
  cluster.uplinks = {{{1, 3}, kSlow}};
  EXPECT_EQ(plan_for(cluster).islands, (Islands{{0, 2, 4}, {1, 3}}));
  cluster.ranks[2].device = cluster.ranks[4].device = DeviceKind::cuda;
  EXPECT_EQ(plan_for(cluster).islands, (Islands{{0}, {1, 3}, {2, 4}}));
  cluster.ranks[1].host = cluster.ranks[3].host = "a";
  EXPECT_EQ(plan_for(cluster, IslandReach::host).islands, (Islands{{0}, {1, 3}, {2}, {4}}));
  EXPECT_EQ(plan_for(cluster, IslandReach::rank).islands.size(), 5);
}

TEST(CollectivePlan, ATreeCrossesAnUplinkOnceAndASlowPairNever) {
  Cluster cluster = even_cluster(6);
  cluster.uplinks = {{{1, 3, 5}, {100 * kBytesPerMbit, 100 * kBytesPerMbit}}};
  cluster.pairs = {{0, 2, kSlow}};
  for (const IslandReach reach : {IslandReach::rank, IslandReach::any}) {
    for (const auto& [borders, parents, sources] : plan_for(cluster, reach).trees) {
      int crossings = 0;
      for (std::size_t island = 0; island < borders.size(); ++island) {
        if (parents[island] == CollectivePlan::kRoot) continue;
        const auto [low, high] = std::minmax(borders[island], borders[parents[island]]);
        crossings += (high - low) % 2;
        EXPECT_FALSE(low == 0 && high == 2);
      }
      EXPECT_EQ(crossings, 1);
      EXPECT_EQ(std::ranges::count(parents, CollectivePlan::kRoot), 1);
    }
  }
}

TEST(CollectivePlan, OnlyALargeSumOnEvenLinksGoesRoundARing) {
  const auto receivers_of_first = [](const Cluster& cluster, double bytes) {
    std::set<int> receivers;
    const CollectivePlan plan = plan_for(cluster, IslandReach::rank);
    for (const auto& tree : plan.trees_for(bytes)) {
      for (const auto& [borders, parents, sources] : {tree, tree.rooted_at(2, 2)}) {
        receivers.insert(parents[0]);
        for (int island = 0; island < 4; ++island)
          receivers.insert(sources[island] == 0 ? island : CollectivePlan::kRoot);
      }
    }
    receivers.erase(CollectivePlan::kRoot);
    return receivers;
  };
  const std::set<int> next{1};
  const Cluster even = even_cluster(4);
  EXPECT_EQ(receivers_of_first(even, 16e6), next);
  EXPECT_NE(receivers_of_first(even, 1e5), next);

  Cluster slow_pair = even;
  slow_pair.pairs = {{2, 3, kSlow}};
  Cluster two_sites = even;
  two_sites.uplinks = {{{2, 3}, kSlow}};
  Cluster slow_nic = even;
  slow_nic.ranks[2].nic = kSlow;
  for (const Cluster& uneven : {slow_pair, two_sites, slow_nic}) EXPECT_NE(receivers_of_first(uneven, 16e6), next);
}

TEST(CollectivePlan, BordersShareTheTrafficByTheirRates) {
  Cluster cluster = even_cluster(4);
  cluster.ranks[1].nic.out = cluster.ranks[1].nic.in /= 3;
  const auto trees = grow_trees(Network(cluster), {{0, 1}, {2, 3}}, 16e6);
  const auto turns_of = [&](int rank) {
    return std::ranges::count_if(trees, [&](const auto& tree) { return tree.borders[rank / 2] == rank; });
  };
  EXPECT_EQ(turns_of(0), 3 * turns_of(1));
  EXPECT_EQ(turns_of(2), turns_of(3));
}

}  // namespace
}  // namespace graft::test
