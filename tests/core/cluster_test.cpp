#include <algorithm>

#include <graft/core/cluster_inference.hpp>

#include "tests/support/files.hpp"
#include "tests/support/random_plans.hpp"

namespace graft::test {
namespace {

using ClusterFile = WithFolder;
using testing::ElementsAre;

Duplex mbit(double out, double in) { return {out * kBytesPerMbit, in * kBytesPerMbit, 1e-4}; }

TEST_F(ClusterFile, AShortFileDescribesNicsUplinksAndPairs) {
  const Cluster cluster = read_cluster(write("c.yaml", R"(
ranks:
  - {count: 3, dense_gflops: 50, mbit: 1000}
  - {host: 'a: "b"', dense_gflops: 5, memory_mib: 900, mbit: [100, 400], latency_ms: 7}
uplinks: [{ranks: [0, 1], mbit: [20, 200]}]
pairs: [{ranks: [1, 0], mbit: [5, 50]}]
)"));
  const Network network(cluster);
  EXPECT_EQ(network.bandwidth(0, 2), 20 * kBytesPerMbit);
  EXPECT_EQ(network.bandwidth(2, 0), 200 * kBytesPerMbit);
  EXPECT_EQ(network.bandwidth(3, 0), 100 * kBytesPerMbit);
  EXPECT_EQ(network.bandwidth(2, 3), 400 * kBytesPerMbit);
  EXPECT_EQ(network.bandwidth(1, 0), 5 * kBytesPerMbit);
  EXPECT_EQ(network.bandwidth(0, 1), 50 * kBytesPerMbit);
  EXPECT_DOUBLE_EQ(network.latency(0, 3), 7e-3);
  const Cluster again = read_cluster(write("again.yaml", to_yaml(cluster)));
  EXPECT_EQ(to_yaml(again), to_yaml(cluster));
  EXPECT_EQ(again.ranks[3].host, "a: \"b\"");
}

TEST_F(ClusterFile, EachFaultNamesItsLine) {
  const std::string two = "ranks:\n  - {count: 2, dense_gflops: 1, mbit: 1}\n";
  const std::vector<std::pair<std::string, std::string>> faults{
      {"ranks:\n  - {dense_gflops: 1}", "c.yaml:2: the key 'mbit' is missing"},
      {"ranks:\n  - {dense_gflop: 1, mbit: 1}", "did you mean 'dense_gflops'?"},
      {"ranks:\n  - {dense_gflops: 1, mbit: 0}", "expected a number above 0"},
      {"ranks: []", "one entry for each rank"},
      {two + "pairs: [{ranks: [0, 2], mbit: 1}]",
       "c.yaml:3: pairs[0].ranks[1] is '2'; expected a whole number from 0 to 1"},
      {two + "pairs: [{ranks: [1, 1], mbit: 1}]", "each rank once"},
      {two + "  - {count: 256, dense_gflops: 1, mbit: 1}", "at most 256 ranks"},
      {two + "version: 2", "needs a newer Graft"},
      {two + "novelty: 1\nversion: 2", "c.yaml:4: version is '2'"}};
  for (const auto& fault : faults)
    EXPECT_THAT([&] { read_cluster(write("c.yaml", fault.first)); }, refuses(fault.second));
}

Cluster hosts(int count) {
  Cluster cluster = even_cluster(count);
  for (int rank = 0; rank < count; ++rank) {
    cluster.ranks[rank].host = std::to_string(rank);
    cluster.ranks[rank].nic = mbit(1000, 1000);
  }
  return cluster;
}

/// What the profiler makes of `truth`, through probes that are off by up to 10%.
Cluster infer(const Cluster& truth, std::uint64_t seed) {
  const Network network(truth);
  Random random(seed);
  const auto rate = [&](std::span<const RankPair> flows) {
    std::vector<double> seconds(network.links().size());
    for (const RankPair flow : flows) {
      for (const auto& [link, share] : network.path(flow.from, flow.to))
        seconds[link] += share / network.links()[link].bytes_per_second;
    }
    return static_cast<double>(flows.size()) / std::ranges::max(seconds) * draw(random, 90, 110) / 100;
  };
  Cluster inferred{truth.ranks};
  infer_links(inferred, {rate, [&](RankPair pair) { return network.latency(pair.from, pair.to); }});
  const Network found(inferred);
  for (int from = 0; from < truth.size(); ++from) {
    for (const int to : other_ranks(std::vector{from}, truth.size()))
      EXPECT_NEAR(found.bandwidth(from, to) / network.bandwidth(from, to), 1, 0.25);
  }
  return inferred;
}

class Inference : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(, Inference, testing::Range(0, 10));

TEST_P(Inference, FindsNothingInNoise) {
  const Cluster found = infer(hosts(5), GetParam());
  EXPECT_TRUE(found.uplinks.empty() && found.pairs.empty());
}

TEST_P(Inference, TellsASharedUplinkFromSlowPairsWithTheSameRates) {
  Cluster shared = hosts(4);
  shared.uplinks = {{{0, 2}, mbit(20, 80)}};
  const Cluster found = infer(shared, GetParam());
  EXPECT_EQ(found.uplinks.size(), 1);
  EXPECT_TRUE(found.pairs.empty());

  Cluster apart = hosts(4);
  apart.pairs = {{0, 1, mbit(20, 80)}, {0, 3, mbit(20, 80)}, {2, 1, mbit(20, 80)}, {2, 3, mbit(20, 80)}};
  EXPECT_TRUE(infer(apart, GetParam()).uplinks.empty());
  EXPECT_EQ(infer(apart, GetParam()).pairs.size(), 4);
}

TEST_P(Inference, BlamesANicThatIsSlowInOneDirection) {
  Cluster truth = hosts(4);
  truth.ranks[2].nic = mbit(10, 1000);
  const Cluster found = infer(truth, GetParam());
  EXPECT_TRUE(found.uplinks.empty() && found.pairs.empty());
  EXPECT_GT(found.ranks[2].nic.in, 50 * found.ranks[2].nic.out);
}

TEST_P(Inference, FindsTheSiteOfARankWhoseNicIsAsSlowAsTheUplink) {
  Cluster truth = hosts(6);
  truth.uplinks = {{{1, 3, 5}, mbit(20, 20)}};
  truth.ranks[2].nic = mbit(100, 100);
  truth.ranks[5].nic = mbit(20, 20);
  const Cluster found = infer(truth, GetParam());
  ASSERT_EQ(found.uplinks.size(), 1);
  EXPECT_THAT(found.uplinks[0].ranks, ElementsAre(0, 2, 4));
  EXPECT_TRUE(found.pairs.empty());
}

TEST_P(Inference, FindsTheSharedNicOfRanksOnOneHost) {
  Cluster truth = even_cluster(6);
  for (int rank = 0; rank < 6; ++rank) truth.ranks[rank].host = std::to_string(rank / 2);
  truth.uplinks = {{{0, 1}, mbit(100, 100)}, {{2, 3}, mbit(100, 100)}, {{4, 5}, mbit(100, 100)}};
  EXPECT_EQ(infer(truth, GetParam()).uplinks.size(), 3);
}

}  // namespace
}  // namespace graft::test
