#include "partition/src/search/search.hpp"

#include <gtest/gtest.h>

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
  const Demand demand(graph, workload, std::vector(vertices, true), combined_rates(cluster), nullptr, untyped);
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

}  // namespace
}  // namespace graft::test
