#include "partition/src/search/search.hpp"

#include <gmock/gmock.h>

#include "partition/src/migration/vertex_cover.hpp"
#include "tests/support/random_plans.hpp"

namespace graft::test {
namespace {

/// Each vertex is joined to the 12 before it and the 12 after it, so a cut in two is tiny.
Csr ring_of(Index vertices) {
  Csr graph;
  for (Index vertex = 0; vertex < vertices; ++vertex) {
    for (Index ahead = 1; ahead <= 12; ++ahead) graph.columns.push_back((vertex + ahead) % vertices);
    graph.end_row();
  }
  return symmetrize(graph);
}

/// How many plans the search tries after its first ones, on two equal ranks.
std::int64_t tries_of_refining(Index vertices, double mbit) {
  const Csr graph = ring_of(vertices);
  Cluster cluster = even_cluster(2);
  cluster.ranks[1].nic = {mbit * kBytesPerMbit, mbit * kBytesPerMbit, 1e-5};
  const Network network(cluster);
  const Workload workload = stack_workload({64, 64, 64, 8}, true);
  const TypedGraph untyped;
  const Demand demand({&graph, &untyped, nullptr, std::vector(vertices, true)}, workload, combined_rates(cluster));
  const Mapper mapper(graph, demand.vertex_seconds(combined_rates(cluster)), 100'000);
  PhaseProgress progress("searching", 0);
  const Problem problem{.cluster = &cluster,
                        .network = &network,
                        .power = {0.5, 0.5},
                        .mapper = &mapper,
                        .progress = &progress,
                        .main = &demand};

  const Search search(problem, {0, 1});
  const Candidate sketch = search.sketch(nullptr);
  const Candidate refined = search.refine(sketch);
  EXPECT_LE(refined.score, sketch.score);
  return refined.tries - sketch.tries;
}

TEST(Search, EndsEarlyOnlyOnALargeGraphWhoseRanksHardlyWait) {
  EXPECT_EQ(tries_of_refining(100'000, 100'000), 2);  // fewer replicas, and more
  EXPECT_GT(tries_of_refining(100'000, 0.01), 2);
  EXPECT_GT(tries_of_refining(20'000, 100'000), 2);
}

/// The fewest vertices that touch all edges between the ranks below `first_of_second` and the others.
std::int64_t cover_of_cut(const Csr& graph, const Owners& owners, int first_of_second) {
  Csr cut;
  for (Index vertex = 0; vertex < graph.rows(); ++vertex) {
    if (owners[vertex] < first_of_second)
      std::ranges::copy_if(graph[vertex], std::back_inserter(cut.columns),
                           [&](Index other) { return owners[other] >= first_of_second; });
    cut.end_row();
  }
  const std::vector<std::int32_t> ones(graph.rows(), 1);
  std::vector<bool> covers = cover_left_side(cut, ones, ones);
  for (Index vertex = 0; vertex < graph.rows(); ++vertex) {
    if (owners[vertex] >= first_of_second) covers[vertex] = false;
  }
  std::vector<bool> both = covers;
  for (Index vertex = 0; vertex < graph.rows(); ++vertex) {
    both[vertex] = both[vertex] && (owners[vertex] >= first_of_second || cut.degree(vertex) > 0);
    for (const Index other : cut[vertex]) both[other] = both[other] || !covers[vertex];
  }
  return std::ranges::count(both, true);
}

TEST(Mapper, CutsAGraphWithHubsForASmallCoverAndKeepsUnequalShares) {
  constexpr Index kCount = 8000;
  Random random(1);
  Csr directed;
  for (Index vertex = 0; vertex < kCount; ++vertex) {
    for (int edge = 0; edge < 3; ++edge)
      directed.columns.push_back(draw(random, 0, draw(random, 0, draw(random, 0, draw(random, 0, kCount - 1)))));
    directed.end_row();
  }
  const Csr graph = symmetrize(directed);
  const Mapper mapper(graph, std::vector(kCount, 1.0), 1'000'000);
  const Group tree{.ranks = {0, 1, 2},
                   .children = {{.ranks = {0, 1}, .children = {{.ranks = {0}}, {.ranks = {1}}}}, {.ranks = {2}}}};
  const std::vector shares{0.2, 0.45, 0.35};

  const std::int64_t of_edge_cut = cover_of_cut(graph, mapper.map(tree, shares, CutGoal::edges), 2);
  Owners owners = mapper.map(tree, shares, CutGoal::cover);
  mapper.shrink_covers(owners, tree, 3, 1);
  EXPECT_LT(cover_of_cut(graph, owners, 2), 0.85 * static_cast<double>(of_edge_cut));
  EXPECT_THAT(mapper.shares_of(owners, 3), testing::Pointwise(testing::DoubleNear(0.04), shares));
}

}  // namespace
}  // namespace graft::test
