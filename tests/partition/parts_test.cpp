#include <gmock/gmock.h>
#include <omp.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <numeric>

#include "core/src/cluster/resource_tree.hpp"
#include "core/src/util/parallel.hpp"
#include "partition/src/mapping/coarsening.hpp"
#include "partition/src/mapping/locality.hpp"
#include "partition/src/mapping/metis.hpp"
#include "partition/src/migration/routes.hpp"
#include "partition/src/migration/vertex_cover.hpp"
#include "tests/support/random_plans.hpp"

namespace graft::test {
namespace {

TEST(ParallelLoop, RunsEachTaskOnceAndThrowsOnWhatAnyThrows) {
  constexpr int kTasks = 100;
  for (const bool parallel : {false, true}) {
    std::vector<int> runs(kTasks);
    for_each_in_parallel(kTasks, parallel, [&](std::int64_t task) { ++runs[task]; });
    EXPECT_THAT(runs, testing::Each(1));
    for (const int first_to_fail : {0, kTasks - 1}) {
      const auto run = [&](std::int64_t task) {
        if (task >= first_to_fail) throw std::bad_alloc();
      };
      EXPECT_THROW(for_each_in_parallel(kTasks, parallel, run), std::bad_alloc);
    }
  }
}

using testing::ElementsAre;
using testing::UnorderedElementsAre;

constexpr Duplex kSlow{10 * kBytesPerMbit, 10 * kBytesPerMbit, 1e-4};

Group tree_of(const Cluster& cluster, const std::vector<double>& power) {
  return build_resource_tree(Network(cluster), power, other_ranks({}, cluster.size()));
}

/// The powers of the groups that the graph is cut among when `parts` groups are left.
std::vector<double> powers_at(const Group& tree, std::size_t parts) {
  std::vector<const Group*> groups{&tree};
  while (groups.size() < parts) {
    const auto heaviest = std::ranges::max_element(
        groups, {}, [](const Group* group) { return group->children.empty() ? 0 : group->power; });
    const Group* split = std::exchange(*heaviest, &(*heaviest)->children.front());
    groups.push_back(&split->children.back());
  }
  std::vector<double> powers(parts);
  std::ranges::transform(groups, powers.begin(), &Group::power);
  return powers;
}

TEST(ResourceTree, ThePapersFiveWorkersMergeAsPublished) {
  Cluster chain = even_cluster(5);
  for (int a = 0; a < 5; ++a) {
    for (int b = a + 2; b < 5; ++b) chain.pairs.push_back({a, b, kSlow});
  }
  for (const Cluster& cluster : {even_cluster(5), chain}) {
    const Group tree = tree_of(cluster, {5, 3, 5, 3, 3});
    EXPECT_THAT(powers_at(tree, 2), UnorderedElementsAre(8, 11));
    EXPECT_THAT(powers_at(tree, 3), UnorderedElementsAre(8, 6, 5));
    EXPECT_THAT(powers_at(tree, 5), UnorderedElementsAre(5, 3, 5, 3, 3));
  }
}

TEST(ResourceTree, SitesBeatBalanceAndNoiseMakesNoHierarchy) {
  Cluster cluster = even_cluster(5);
  for (int rank = 0; rank < 5; ++rank) cluster.ranks[rank].nic.out *= 1 - (0.08 * rank);
  EXPECT_EQ(merge_levels(tree_of(cluster, {1, 1, 1, 1, 1})).children.size(), 5);
  cluster.uplinks = {{{1, 3}, kSlow}};
  const Group sites = merge_levels(tree_of(cluster, {9, 1, 9, 1, 9}));
  ASSERT_EQ(sites.children.size(), 2);
  EXPECT_THAT(sites.children[0].ranks, ElementsAre(0, 2, 4));
  EXPECT_THAT(sites.children[1].ranks, ElementsAre(1, 3));
}

TEST(Metis, GivesEachPartItsShareOnAnyGraph) {
  Random random(1);
  for (int round = 0; round < 150; ++round) {
    const Csr graph =
        symmetrize(random_graph(random, round < 60 ? round / 2 : draw(random, 100, 600), draw(random, 0, 3)));
    std::vector<double> shares(draw(random, 1, 6));
    for (double& share : shares) share = draw(random, 0, 3);
    shares.front() += 1;
    const std::vector<int> parts =
        cut_graph(graph, std::vector<double>(graph.rows(), 1e12), shares, round % 2 == 0 ? 1 : 1000000);
    ASSERT_EQ(parts.size(), graph.rows());
    for (int part = 0; part < count_of(shares); ++part) {
      const double wanted = graph.rows() * shares[part] / std::reduce(shares.begin(), shares.end());
      EXPECT_LE(std::ranges::count(parts, part), wanted == 0 ? 0 : wanted + (0.1 * graph.rows()) + 1) << round;
    }
  }
}

TEST(Metis, LeavesTheProcessAsItWas) {
  Random generator(2);
  const Csr graph = symmetrize(random_graph(generator, 300, 3));
  srandom(5);
  const auto expected = random();
  srandom(5);
  const auto before = std::signal(SIGTERM, SIG_IGN);
  cut_graph(graph, std::vector<double>(300, 1), std::vector{1.0, 1.0});
  EXPECT_EQ(std::signal(SIGTERM, before), SIG_IGN);
  EXPECT_EQ(random(), expected);
}

TEST(VertexCover, IsAsLightAsTheBestOfAllSubsets) {
  Random random(3);
  for (int round = 0; round < 500; ++round) {
    std::vector<std::int32_t> left(draw(random, 1, 9));
    std::vector<std::int32_t> right(draw(random, 1, 9));
    for (auto* side : {&left, &right})
      std::ranges::generate(*side, [&] { return round % 2 == 0 ? 1 : draw(random, 0, 9); });
    Csr edges;
    while (edges.rows() < count_of(left)) {
      for (Index column = 0; column < count_of(right); ++column) {
        if (chance(random, 0.3)) edges.columns.push_back(column);
      }
      edges.end_row();
    }
    const auto weight_of = [&](const auto& is_covered) {
      std::vector<std::int32_t> unpaid = right;
      int weight = 0;
      for (Index vertex = 0; vertex < edges.rows(); ++vertex) {
        weight += is_covered(vertex) ? left[vertex] : 0;
        for (const Index other : edges[vertex]) weight += is_covered(vertex) ? 0 : std::exchange(unpaid[other], 0);
      }
      return weight;
    };
    int least = 1000;
    for (unsigned subset = 0; subset < 1U << left.size(); ++subset) {
      least = std::min(least, weight_of([&](unsigned vertex) { return ((subset >> vertex) & 1U) != 0; }));
    }
    const std::vector<bool> cover = cover_left_side(edges, left, right);
    EXPECT_EQ(weight_of([&](Index vertex) { return cover[vertex]; }), least) << round;
  }
}

TEST(Locality, PutsEachCommunityInOneRun) {
  Random random(4);
  Csr graph;
  for (Index vertex = 0; vertex < 1000; ++vertex) {
    for (int edge = 0; edge < 12; ++edge) graph.columns.push_back((10 * draw(random, 0, 99)) + (vertex % 10));
    graph.columns.push_back(draw(random, 0, 999));
    graph.end_row();
  }
  std::vector<Index> order = locality_order(symmetrize(graph));
  int changes = 0;
  for (std::size_t i = 1; i < order.size(); ++i) changes += order[i] % 10 != order[i - 1] % 10 ? 1 : 0;
  EXPECT_LT(changes, 20);
  std::ranges::sort(order);
  EXPECT_EQ(order, other_ranks({}, 1000));
}

TEST(Routes, GoRoundASlowPairOnlyThroughRelays) {
  Cluster cluster = even_cluster(4);
  cluster.pairs = {{0, 1, kSlow}};
  const Network network(cluster);
  EXPECT_EQ(Routes(cluster, network, std::vector{0, 1, 3}).next_hop(0, 1), 3);
  EXPECT_EQ(Routes(cluster, network, std::vector{0, 1, 3}).next_hop(0, 2), 2);
  EXPECT_EQ(Routes(cluster, network, {}).next_hop(0, 1), 1);
}

TEST(Coarsening, CutsAboutAsWellAsMetisAloneOnAnyNumberOfThreads) {
  Random random(5);
  const Csr shuffled = symmetrize(random_graph(random, 3000, 8));
  const Csr graph = induce(shuffled, locality_order(shuffled));
  const std::vector<double> weights(graph.rows(), 1);
  const std::vector shares{0.2, 0.8};
  const auto edges_cut = [&](const std::vector<int>& parts) {
    double cut = 0;
    for (Index vertex = 0; vertex < graph.rows(); ++vertex)
      cut += static_cast<double>(
          std::ranges::count_if(graph[vertex], [&](Index other) { return parts[other] != parts[vertex]; }));
    return cut;
  };
  const int threads = omp_get_max_threads();
  for (const int coarsen_edges : {1, 1000, 40'000}) {
    const std::vector<int> parts = cut_graph(graph, weights, shares, coarsen_edges);
    EXPECT_LT(edges_cut(parts), 1.15 * edges_cut(cut_graph(graph, weights, shares)));
    EXPECT_NEAR(static_cast<double>(std::ranges::count(parts, 0)), 600, 100);
    omp_set_num_threads(threads + 2);
    EXPECT_EQ(cut_graph(graph, weights, shares, coarsen_edges), parts);
    omp_set_num_threads(threads);
  }
}

TEST(Coarsening, KeepsEveryEdgeBetweenRunsInBothDirections) {
  Random random(6);
  const Csr graph = symmetrize(random_graph(random, 2000, 3));
  const Coarse coarse = coarsen(graph, std::vector<double>(graph.rows(), 1), 3);
  std::map<std::pair<Index, Index>, float> expected;
  for (Index vertex = 0; vertex < graph.rows(); ++vertex) {
    for (const Index other : graph[vertex]) {
      if (vertex / 3 != other / 3) ++expected[{vertex / 3, other / 3}];
    }
  }
  std::map<std::pair<Index, Index>, float> found;
  for (Index run = 0, entry = 0; run < coarse.graph.rows(); ++run) {
    for (const Index other : coarse.graph[run]) found[{run, other}] = coarse.graph.weights[entry++];
  }
  EXPECT_EQ(found, expected);
}

TEST(Symmetry, IsSeenOnlyWithEveryReverseAndNoLoop) {
  Random random(7);
  for (int round = 0; round < 100; ++round) {
    const Csr graph = random_graph(random, draw(random, 1, 30), draw(random, 0, 2));
    EXPECT_EQ(is_symmetrized(graph), graph == symmetrize(graph));
    EXPECT_TRUE(is_symmetrized(symmetrize(graph)));
  }
}

}  // namespace
}  // namespace graft::test
