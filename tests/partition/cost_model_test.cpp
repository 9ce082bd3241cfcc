#include <gmock/gmock.h>

#include "partition/src/cost/cost_model.hpp"
#include "partition/src/cost/gradient_queue.hpp"
#include "tests/support/random_plans.hpp"

namespace graft::test {
namespace {

using testing::ElementsAre;

/// A training pass of three steps on two ranks, which send each other so many rows in each.
double pass_seconds(double latency, double rows, double flops, bool restarts_slowly) {
  Cluster cluster = even_cluster(2);
  for (RankSpec& rank : cluster.ranks) rank.dense_flops = flops;
  cluster.uplinks = {{{0}, {1e7, 1e7, latency}}};
  cluster.restarts_slowly = restarts_slowly;
  const Network network(cluster);
  const std::vector steps(3, StepLoad{std::vector<RankLoad>(2), {{0, 0, 1, rows}, {0, 1, 0, rows}}});
  const CollectivePlan collectives = plan_collectives(cluster, network, std::array{0, 1}, 1e3, IslandReach::rank);
  return estimate_cost(cluster, network, stack_workload({64, 64, 64}, true), steps, collectives).seconds;
}

TEST(CostModel, EachExchangeCrossesALongLinkOnce) {
  const double more = pass_seconds(0.2, 1, 1e12, false) - pass_seconds(0.1, 1, 1e12, false);
  EXPECT_THAT(more / 0.1, testing::AllOf(testing::Ge(6), testing::Le(8)));  // and the word to start, and the last sum
}

TEST(CostModel, SlowStartCostsOnlyAfterAPauseOnALongLink) {
  const auto cost = [](double latency, double flops) {
    return pass_seconds(latency, 4000, flops, true) - pass_seconds(latency, 4000, flops, false);
  };
  constexpr double kSlowFlops = 1e7;  // a step then takes seconds
  EXPECT_GT(cost(0.04, kSlowFlops), 0.2);
  EXPECT_EQ(cost(0.04, 1e12), 0);
  EXPECT_EQ(cost(1e-4, kSlowFlops), 0);
}

/// Two steps of 1,000 bytes each, whose gradients are ready at 1.0 s and 0.9 s.
GradientQueue::Outcome settle(double busy_seconds, double deferrable_bytes) {
  GradientQueue queue;
  queue.add({1000, deferrable_bytes, 0.9, busy_seconds, 0, 0.25});
  queue.add({1000, 0, 1.0, busy_seconds, 0, 0});
  return queue.settle(1.0);
}

TEST(GradientQueue, DefersWhatTheNextForwardPassCanHide) {
  EXPECT_THAT(settle(1, 1000).deferred_bytes, ElementsAre(0, 250));
  EXPECT_DOUBLE_EQ(settle(1, 1000).done, 2.65);
  EXPECT_THAT(settle(1, 125).deferred_bytes, ElementsAre(0, 125));
  EXPECT_THAT(settle(1, 0).deferred_bytes, testing::IsEmpty());
  EXPECT_THAT(settle(0.05, 1000).deferred_bytes, testing::IsEmpty());  // nothing queues
}

TEST(GradientQueue, StreamsOnlyWhereTheLinkWouldIdle) {
  const auto streamed = [](double earlier_busy_seconds, double busy_seconds) {
    GradientQueue queue;
    queue.add({.bytes = 1000, .ready = 0.5, .busy_seconds = earlier_busy_seconds});
    queue.add({.bytes = 1000, .ready = 1, .busy_seconds = busy_seconds, .forming_seconds = 0.2});
    return queue.settle(1).streamed_steps;
  };
  EXPECT_THAT(streamed(0.1, 0.3), ElementsAre(0));
  EXPECT_THAT(streamed(0.9, 0.3), testing::IsEmpty());   // it is still busy
  EXPECT_THAT(streamed(0.1, 0.01), testing::IsEmpty());  // it is so fast that the extra work is more than the gain
}

TEST(Chunks, GrowOnlyOnFastShortLinks) {
  EXPECT_EQ(chunk_bytes_for(1e4 * kBytesPerMbit, 5e-5), kChunkBytes);
  EXPECT_EQ(chunk_bytes_for(25e3 * kBytesPerMbit, 5e-5), 256 << 10);
  EXPECT_EQ(chunk_bytes_for(4e5 * kBytesPerMbit, 5e-5), kMostChunkBytes);
  EXPECT_EQ(chunk_bytes_for(1e5 * kBytesPerMbit, 0.02), kChunkBytes);
}

}  // namespace
}  // namespace graft::test
