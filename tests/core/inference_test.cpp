#include <gmock/gmock.h>

#include <algorithm>

#include "tests/support/random_plans.hpp"
#include "tests/support/simulated_network.hpp"

namespace graft::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;

Duplex mbit(double out, double in) { return {out * kBytesPerMbit, in * kBytesPerMbit, 1e-4}; }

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
  Cluster inferred = SimulatedNetwork(truth, seed, 0.1).profile();
  EXPECT_THAT(rate_ratios(inferred, truth), Each(DoubleNear(1, 0.25)));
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

TEST_P(Inference, OneBurstDoesNotTurnASlowNicIntoSlowPairs) {
  Cluster truth = hosts(4);
  truth.ranks[3].nic = mbit(10, 10);
  SimulatedNetwork network(truth, GetParam(), 0.02);
  network.add_burst(GetParam() % 2, 28e3);
  const Cluster found = network.profile();
  EXPECT_TRUE(found.uplinks.empty() && found.pairs.empty());
  EXPECT_THAT(rate_ratios(found, truth), Each(DoubleNear(1, 0.1)));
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

TEST_P(Inference, FindsAnUplinkThatNoSingleFlowFills) {
  Cluster truth = hosts(8);
  truth.uplinks = {{{0, 1, 2, 3}, mbit(1200, 1200)}};
  EXPECT_EQ(infer(truth, GetParam()).uplinks.size(), 1);
}

TEST_P(Inference, FindsALongCableThatIsNoBottleneck) {
  Cluster truth = hosts(4);
  truth.uplinks = {{{0, 1}, {1e10, 1e10, 0.04}}};
  EXPECT_NEAR(Network(infer(truth, GetParam())).latency(0, 3), 0.04, 0.002);
}

TEST_P(Inference, ListsAPairWhoseRouteIsADetour) {
  Cluster truth = hosts(6);
  truth.pairs = {{1, 4, {1e10, 1e10, 0.05}}};
  EXPECT_NEAR(Network(infer(truth, GetParam())).latency(1, 4), 0.05, 0.02);
}

TEST(Inferences, HoldOnHundredsOfGeneratedClusters) {
  constexpr int kClusters = 400;
  int right_clusters = 0;
  double right_rates = 0;
  double rates = 0;
  for (int seed = 0; seed < kClusters; ++seed) {
    const Cluster truth = generate_sites(seed, 3 + (seed % 6), 0.08);
    const Cluster found = SimulatedNetwork(truth, seed, 0.05).profile();
    const std::vector<double> ratios = rate_ratios(found, truth);
    const auto right = std::ranges::count_if(ratios, [](double ratio) { return std::abs(ratio - 1) <= 0.2; });
    right_clusters += right == std::ssize(ratios) ? 1 : 0;
    right_rates += static_cast<double>(right);
    rates += static_cast<double>(ratios.size());
    const Network inferred(found);
    const Network real(truth);
    for (int to = 1; to < truth.size(); ++to) EXPECT_NEAR(inferred.latency(0, to), real.latency(0, to), 0.005) << seed;
  }
  EXPECT_GE(right_clusters, 0.93 * kClusters);
  EXPECT_GE(right_rates, 0.995 * rates);
}

TEST(Inferences, FindTheSitesOfManyHostsWithinAMinuteOfProbes) {
  for (const auto& [seed, count] : {std::pair(2, 128), {3, 40}, {10, 22}}) {
    const Cluster truth = generate_sites(seed, count, 0.08);
    SimulatedNetwork network(truth, seed, 0.05);
    const std::vector<double> ratios = rate_ratios(network.profile(), truth);
    // The slow pairs among them may be outside the sample.
    EXPECT_LE(std::ranges::count_if(ratios, [](double ratio) { return std::abs(ratio - 1) > 0.2; }),
              2 * std::ssize(truth.pairs));
    EXPECT_LT(network.seconds(), 60);
  }
}

}  // namespace
}  // namespace graft::test
