#include "core/src/cluster/cluster.hpp"
#include "tests/support/files.hpp"

namespace graft::test {
namespace {

using ClusterFile = WithFolder;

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
      {two + "version: 3", "needs a newer Graft"},
      {two + "novelty: 1\nversion: 3", "c.yaml:4: version is '3'"}};
  for (const auto& fault : faults)
    EXPECT_THAT([&] { read_cluster(write("c.yaml", fault.first)); }, refuses(fault.second));
}

TEST_F(ClusterFile, LatenciesAddUpOnlyWhereTheFileSaysSo) {
  const std::string links = R"(
ranks: [{count: 3, dense_gflops: 1, mbit: 10, latency_ms: 1}]
uplinks: [{ranks: [0], mbit: 5, latency_ms: 20}, {ranks: [1], mbit: 5, latency_ms: 30}]
)";
  const Cluster first = read_cluster(write("c.yaml", links));
  EXPECT_DOUBLE_EQ(Network(first).latency(0, 1), 0.03);
  EXPECT_DOUBLE_EQ(Network(parse_cluster(to_yaml(first), "")).latency(0, 1), 0.03);
  const Cluster second =
      parse_cluster(to_yaml(parse_cluster("latencies: sum\nafter_pause: slow_start" + links, "")), "");
  EXPECT_DOUBLE_EQ(Network(second).latency(0, 1), 0.052);
  EXPECT_TRUE(second.restarts_slowly);
}

}  // namespace
}  // namespace graft::test
