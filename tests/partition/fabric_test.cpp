#include <algorithm>
#include <set>

#include "core/src/cluster/resource_tree.hpp"
#include "partition/src/migration/routes.hpp"
#include "tests/support/files.hpp"
#include "tests/support/random_plans.hpp"

namespace graft::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Cluster fabric_of(int ranks, const std::string& keys) {
  return parse_cluster(
      "ranks: [{count: " + std::to_string(ranks) + ", dense_gflops: 20, aggregate_gbs: 6}]\nfabric: {" + keys + "}",
      "c.yaml");
}

std::vector<std::string> names_along(const Network& network, int from, int to) {
  std::vector<std::string> names;
  for (const Leg& leg : network.path(from, to)) names.push_back(network.links()[leg.link].name);
  return names;
}

PlanSummary plan_on(const Cluster& cluster, const PlanOptions& options = {.drop_ranks = false}) {
  Random random(1);
  const Csr graph = symmetrize(random_graph(random, 1500, 3));
  const std::vector needed_for(graph.rows(), bit_of(kTraining));
  return make_plan({&graph, needed_for, cluster, {stack_workload({64, 256}, true)}, options, {kTraining}}).summary;
}

TEST(Fabric, TheHpnPodHasThePublishedShape) {
  const Network network(fabric_of(2048, "paths: ecmp, preset: HPN"));
  const auto gbit = [&](int from, int to, int leg) {
    return network.links()[network.path(from, to)[leg].link].bytes_per_second / kBytesPerMbit / 1e3;
  };
  EXPECT_THAT(names_along(network, 0, 7), ElementsAre(HasSubstr("within its host"), HasSubstr("within its host")));
  EXPECT_EQ(network.path(3, 1019).size(), 2) << "a rail of a segment is one hop";
  EXPECT_EQ(network.path(3, 1020).size(), 4);
  EXPECT_EQ(network.path(3, 1027).size(), 4);
  EXPECT_DOUBLE_EQ(gbit(3, 1027, 0), 200);
  EXPECT_NEAR(gbit(3, 1027, 2), 400, 1e-9);

  const Network two_pods(fabric_of(128, "preset: hpn, pods: 2, placement: spread"));
  EXPECT_EQ(two_pods.path(0, 120).size(), 12) << "both planes, and three tiers";
  EXPECT_DOUBLE_EQ(two_pods.bandwidth(0, 120), 400e3 * kBytesPerMbit);
}

TEST(Fabric, EcmpHashesAFlowOntoOnePathAndUsesAll) {
  const Network network(fabric_of(256, "preset: clos"));
  std::set<int> uplinks;
  for (int to = 32; to < 256; ++to) {
    for (const Leg& leg : network.path(0, to)) EXPECT_EQ(leg.share, 1);
    uplinks.insert(network.path(0, to)[2].link);
  }
  EXPECT_EQ(uplinks.size(), 32);
}

TEST(Fabric, AFlowKeepsToItsPlaneAndOffWhatHasFailed) {
  const std::string failed =
      "failed: [{part: cable, rank: 1}, {part: tor, rank: 2}, {part: aggregation, port: 1, number: 1}]";
  const Network network(fabric_of(48, "preset: hpn, hosts: 3, aggregation: 2, paths: ecmp, " + failed));
  for (int from = 0; from < 48; ++from) {
    for (int to = 0; to < 48; ++to) {
      if (from / 8 == to / 8) continue;
      const std::vector<std::string> names = names_along(network, from, to);
      EXPECT_EQ(names[0].substr(0, 6), names[1].substr(0, 6));
      const bool has_one_port = from == 1 || to == 1 || (from < 24 && from % 8 == 2) || (to < 24 && to % 8 == 2);
      EXPECT_TRUE(!has_one_port || names[0].starts_with("port 1"));
      EXPECT_TRUE(names.size() == 2 || names[0].starts_with("port 0") || names[2].starts_with("uplink 0"));
    }
  }
}

TEST(Fabric, EveryFlowLeavesAndArrivesWhole) {
  Random random(2);
  for (int round = 0; round < 100; ++round) {
    const int ranks = draw(random, 2, 20);
    const Network network(Cluster{.ranks = even_cluster(ranks).ranks, .fabric = random_fabric(random, ranks)});
    for (int to = 1; to < ranks; ++to) {
      double out = 0;
      double in = 0;
      for (const auto& [link, share] : network.path(0, to)) {
        ASSERT_LT(link, network.links().size());
        const std::string& name = network.links()[link].name;
        out += name.find("of rank 0 ") != std::string::npos && name.ends_with("(out)") ? share : 0;
        in +=
            name.find("of rank " + std::to_string(to) + " ") != std::string::npos && name.ends_with("(in)") ? share : 0;
      }
      EXPECT_EQ(out, 1);
      EXPECT_EQ(in, 1);
    }
  }
}

TEST(Fabric, ItsTreeHasSegmentsAndHostsAndItsDetoursKeepToARail) {
  const Cluster cluster = fabric_of(64, "preset: hpn, segments: 2, placement: spread");
  const Network network(cluster);
  const std::vector<int> all = other_ranks({}, 64);
  const Group tree = merge_levels(build_resource_tree(network, std::vector(64, 1.0), all));
  ASSERT_EQ(tree.children.size(), 2);
  ASSERT_EQ(tree.children[1].children.size(), 4);
  EXPECT_THAT(tree.children[1].children[1].ranks, ElementsAre(24, 25, 26, 27, 28, 29, 30, 31));
  EXPECT_EQ(Routes(cluster, network, all).next_hop(1, 21), 5);
  EXPECT_EQ(Routes(cluster, network, all).next_hop(5, 21), 21);
}

TEST(Fabric, TwoSegmentsArePlannedAsTwoListedSites) {
  const Cluster fabric =
      fabric_of(4, "segments: 2, hosts: 2, port_mbit: 1000, oversubscription: 100, placement: spread");
  Cluster listed = even_cluster(4);
  for (RankSpec& rank : listed.ranks) rank.nic = {1000 * kBytesPerMbit, 1000 * kBytesPerMbit, 5e-6};
  listed.uplinks = {{{1, 3}, {20 * kBytesPerMbit, 20 * kBytesPerMbit, 1e-5}}};
  EXPECT_NEAR(plan_on(fabric).predicted_epoch_seconds / plan_on(listed).predicted_epoch_seconds, 1, 0.1);
}

TEST(Fabric, AFailureCostsTimeWithTwoSwitchesAndTheJobWithOne) {
  const PlanOptions plain{.replicate = false, .drop_ranks = false};
  const PlanSummary dual =
      plan_on(fabric_of(4, "hosts: 4, tors: 2, planes: 2, aggregation: 2, paths: disjoint, port_mbit: 50"), plain);
  ASSERT_EQ(dual.failures.size(), 3);
  EXPECT_GT(dual.failures[0].predicted_epoch_seconds, 1.3 * dual.predicted_epoch_seconds);
  EXPECT_EQ(dual.failures[2].predicted_epoch_seconds, dual.predicted_epoch_seconds);
  EXPECT_TRUE(plan_on(fabric_of(4, "hosts: 4, port_mbit: 50"), plain).failures[1].stops_job);
}

TEST(Fabric, OnlyAFailureThatLeavesNoPathStopsTheJob) {
  const auto stops = [](const std::string& keys) {
    std::vector<bool> stopping;
    for (const FailureSummary& failure : plan_on(fabric_of(4, "port_mbit: 50, " + keys)).failures)
      stopping.push_back(failure.stops_job);
    return stopping;
  };
  EXPECT_THAT(stops("hosts: 4"), ElementsAre(true, true, false));
  EXPECT_THAT(stops("hosts: 2, segments: 2"), ElementsAre(true, true, true));
  EXPECT_THAT(stops("hosts: 2, segments: 2, tors: 2, planes: 2"), ElementsAre(false, false, false));
  EXPECT_THAT(stops("hosts: 4, tors: 2, failed: [{part: tor, rank: 0}]"), ElementsAre(true, true, false));
  EXPECT_THAT(stops("hosts: 2, pods: 2, aggregation: 2, failed: [{part: aggregation, number: 0}, {part: aggregation, "
                    "number: 0, rank: 3}]"),
              ElementsAre(true, true, true));
}

TEST(Fabric, MoreRanksThanCanBeListedAllGetWork) {
  const PlanSummary plan = plan_on(fabric_of(264, "preset: hpn, placement: spread"));
  EXPECT_EQ(plan.collectives.islands.size(), 33);
  EXPECT_GT(std::ranges::count_if(plan.ranks, [](const RankSummary& rank) { return rank.owned > 0; }), 250);
}

TEST(Fabric, EachFaultIsNamed) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"hosts: 9", "c.yaml:2: the fabric has no rate"},
      {"hosts: 2, port_mbit: 1", "room for 2 ranks"},
      {"hosts: 9, rails: 2, port_mbit: 1", "add host_mbit"},
      {"preset: clos, planes: 2", "two ports"},
      {"preset: torus", "expected hpn or clos"},
      {"preset: hpn, segmnts: 2", "did you mean"},
      {"preset: clos, failed: [{part: cable, rank: 8}]", "without a path"},
      {"preset: hpn, failed: [{part: tor, number: 3}]", "by its rank and port"},
      {"preset: hpn, failed: [{part: aggregation}]", "by its number"},
      {"preset: hpn, port_mbit: 1e305", "to 1e12"},
      {"preset: hpn, failed: [{part: cable, rank: 9}]", "from 0 to 8"},
      {"preset: clos, segments: 1, hosts: 1, aggregation: 4096, cores: 4096", "links"}};
  for (const auto& fault : faults) EXPECT_THAT([&] { fabric_of(9, fault.first); }, refuses(fault.second));
  EXPECT_THAT([] { fabric_of(2, "preset: hpn}\npairs: [{ranks: [0, 1], mbit: 1}]\n#"); }, refuses("beside a fabric"));
}

}  // namespace
}  // namespace graft::test
