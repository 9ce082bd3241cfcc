#include <gtest/gtest.h>
#include <omp.h>

#include "partition/src/plan/plan_format.hpp"
#include "partition/src/search/planner.hpp"
#include "tests/support/random_plans.hpp"

namespace graft::test {
namespace {

constexpr Index kVertices = 20'000;

/// Large enough for every stage of planning to use threads.
Csr graph_of_communities() {
  constexpr Index kCommunities = 40;
  Random random(7);
  Csr graph;
  for (Index vertex = 0; vertex < kVertices; ++vertex) {
    for (int edge = 0; edge < 8; ++edge) {
      const Index other = draw(random, 0, kVertices - 1);
      graph.columns.push_back(chance(random, 0.9) ? other - (other % kCommunities) + (vertex % kCommunities) : other);
    }
    graph.end_row();
  }
  return symmetrize(graph);
}

TEST(LargePlan, IsTheSameOnAnyThreadsAndWithoutTheGivenGraphAndIsStoredCompactly) {
  const std::vector needed_for(kVertices, bit_of(kTraining));
  const int former_threads = omp_get_max_threads();
  std::vector<std::string> stored;
  for (const int threads : {1, 3}) {
    omp_set_num_threads(threads);
    Csr graph = graph_of_communities();
    const std::int64_t edges = graph.entries();
    const Plan plan = make_plan({.graph = &graph,
                                 .needed_for = needed_for,
                                 .cluster = even_cluster(3),
                                 .workloads = {stack_workload({64, 64, 64, 8}, true)},
                                 .options = {.replicate = false, .drop_ranks = false, .coarsen_edges = 100'000},
                                 .purposes = {kTraining},
                                 .release_graph = [&] { graph = {}; }});
    EXPECT_EQ(graph.entries(), 0);

    std::string& shards = stored.emplace_back();
    for (int rank = 0; rank < 3; ++rank) shards += encode_shard(plan.compact_shard(rank));
    EXPECT_LT(std::ssize(shards), 6 * edges);
  }
  omp_set_num_threads(former_threads);
  EXPECT_TRUE(stored.front() == stored.back());
}

}  // namespace
}  // namespace graft::test
