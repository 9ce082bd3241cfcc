#include <algorithm>

#include "core/src/cluster/host.hpp"
#include "partition/src/plan/plan_files.hpp"
#include "partition/src/plan/plan_format.hpp"
#include "partition/src/search/planner.hpp"
#include "tests/support/files.hpp"
#include "tests/support/random_plans.hpp"

namespace graft::test {
namespace {

constexpr Duplex kUplink{50 * kBytesPerMbit, 50 * kBytesPerMbit, 1e-4};

class Planner : public WithFolder {
 protected:
  Plan plan(const Cluster& cluster, const PlanOptions& options) const {
    return make_plan({&graph_, needed_for_, cluster, {stack_workload({64, 256, 32}, true)}, options, {kTraining}});
  }
  PlanSummary summary(const Cluster& cluster, const PlanOptions& options = {.drop_ranks = false}) const {
    return plan(cluster, options).summary;
  }

  PlanSummary summary_for(const Workload& workload, const Cluster& cluster, const PlanOptions& options) const {
    return make_plan({&graph_, needed_for_, cluster, {workload}, options, {kTraining}}).summary;
  }

  static Cluster two_sites() {
    Cluster cluster = even_cluster(4);
    cluster.uplinks = {{{1, 3}, kUplink}};
    return cluster;
  }

  /// Training on one vertex, and evaluation on all the others.
  PlanSummary evaluation_heavy(const Cluster& cluster, bool drop_ranks, const std::vector<Purpose>& purposes) const {
    std::vector needed_for(6000, static_cast<PurposeBits>(bit_of(kEvaluation) | bit_of(kPrediction)));
    needed_for.back() = bit_of(kTraining) | bit_of(kPrediction);
    const std::vector workloads{stack_workload({512, 512}, true), stack_workload({512, 512}, false),
                                stack_workload({512, 512}, false)};
    return make_plan({&graph_, needed_for, cluster, workloads, {.drop_ranks = drop_ranks}, purposes}).summary;
  }

 private:
  static Csr make_graph() {
    Random random(1);
    Csr graph;
    for (Index vertex = 0; vertex < 6000; ++vertex) {
      for (int edge = 0; edge < 3; ++edge) {
        const Index hub = draw(random, 0, draw(random, 0, draw(random, 0, 5999)));
        graph.columns.push_back(chance(random, 0.8) ? hub - (hub % 12) + (vertex % 12) : hub);
      }
      graph.end_row();
    }
    return symmetrize(graph);
  }

  Csr graph_ = make_graph();
  std::vector<PurposeBits> needed_for_ = std::vector(6000, bit_of(kTraining));
};

TEST_F(Planner, RecomputesAndThenOffloadsOnlyWhenNothingElseFits) {
  Workload deep = stack_workload(std::vector(8, 512), true);
  for (StepWork& step : deep.steps) step.sum_bytes = step.saved_input_bytes = step.target_bytes;
  Cluster cluster = even_cluster(2);
  const auto plan_with = [&](Toggle recompute, Toggle offload = Toggle::automatic) {
    return summary_for(deep, cluster, {.recompute = recompute, .offload = offload});
  };
  const PlanSummary roomy = plan_with(Toggle::automatic);
  EXPECT_FALSE(roomy.recomputes);
  EXPECT_EQ(roomy.seconds_for_memory, 0);
  EXPECT_GT(plan_with(Toggle::on).predicted_epoch_seconds, roomy.predicted_epoch_seconds);

  for (RankSpec& rank : cluster.ranks) rank.memory_bytes = kProcessBytes + (160 * kMebibyte);
  const PlanSummary tight = plan_with(Toggle::automatic);
  EXPECT_TRUE(tight.recomputes);
  EXPECT_EQ(tight.ranks[0].offload, Offload::none);
  EXPECT_THAT([&] { plan_with(Toggle::off, Toggle::off); }, refuses("does not fit"));

  for (RankSpec& rank : cluster.ranks) rank.memory_bytes = kProcessBytes + (100 * kMebibyte);
  const PlanSummary tighter = plan_with(Toggle::automatic);
  EXPECT_EQ(tighter.ranks[0].offload, Offload::activations);
  EXPECT_GT(tighter.seconds_for_memory, tight.seconds_for_memory);
  EXPECT_THAT([&] { plan_with(Toggle::automatic, Toggle::off); }, refuses("does not fit"));
}

TEST_F(Planner, EachTechniqueTakesTrafficOffTheUplink) {
  PlanOptions options{
      .mapping = Mapping::equal, .replicate = false, .relay = false, .partial_sums = false, .drop_ranks = false};
  double bytes = summary(two_sites(), options).links.front().bytes;
  const auto expect_less_traffic = [&] {
    const LinkSummary busiest = summary(two_sites(), options).links.front();
    EXPECT_THAT(busiest.name, testing::HasSubstr("uplink"));
    EXPECT_LT(busiest.bytes, std::exchange(bytes, busiest.bytes));
  };
  options.mapping = Mapping::tree;
  expect_less_traffic();
  for (bool* technique : {&options.relay, &options.partial_sums, &options.replicate}) {
    *technique = true;
    expect_less_traffic();
  }
}

TEST_F(Planner, NothingCrossesASlowPair) {
  Cluster cluster = even_cluster(4);
  cluster.pairs = {{0, 1, kUplink}, {2, 3, kUplink}};
  for (const LinkSummary& link : summary(cluster).links) {
    EXPECT_GT(link.unmigrated_bytes, 0);
    EXPECT_EQ(link.bytes > 0, link.name.starts_with("NIC")) << link.name;
  }
}

TEST_F(Planner, UnequalRanksFinishTogether) {
  Cluster cluster = even_cluster(4);
  cluster.ranks[1].dense_flops *= 5;
  cluster.ranks[1].aggregate_bytes *= 5;
  const auto [fastest, slowest] =
      std::ranges::minmax(summary(cluster).ranks, {}, &RankSummary::predicted_compute_seconds);
  EXPECT_LT(slowest.predicted_compute_seconds, 1.15 * fastest.predicted_compute_seconds);
}

TEST_F(Planner, ARankThatOnlySlowsTheJobIsLeftOutUnlessItMustWork) {
  for (const int far : {0, 2}) {
    Cluster cluster = even_cluster(4);
    cluster.ranks[far].nic = {1e4, 1e4, 1e-3};
    const PlanSummary free = summary(cluster, {});
    EXPECT_EQ(free.ranks[far].owned, 0);
    EXPECT_FALSE(free.collectives.includes(far));
    EXPECT_GT(free.ranks[1].owned, 0);
    for (const RankSummary& rank : summary(cluster).ranks) EXPECT_GE(rank.work_share, rank.power_share / 2);
  }
}

TEST_F(Planner, KeepsWithinARanksMemoryOrNamesTheShortfall) {
  Cluster cluster = two_sites();
  const double unlimited = (summary(cluster).ranks[1].predicted_peak_mib * kMebibyte) - kProcessBytes;
  cluster.ranks[1].memory_bytes = kProcessBytes + (0.55 * unlimited);
  EXPECT_LE(summary(cluster).ranks[1].predicted_peak_mib * kMebibyte, cluster.ranks[1].memory_bytes);
  for (RankSpec& rank : cluster.ranks) rank.memory_bytes = kProcessBytes + (0.1 * unlimited);
  EXPECT_THAT([&] { summary(cluster, {}); }, refuses("MiB short; rank"));
}

TEST_F(Planner, MemoryCountsEveryPassThatTheJobRuns) {
  const auto needed = [&](const std::vector<Purpose>& purposes) {
    return (evaluation_heavy(even_cluster(1), true, purposes).ranks[0].predicted_peak_mib * kMebibyte) - kProcessBytes;
  };
  const double alone = needed({kTraining, kEvaluation});
  EXPECT_GT(alone, 10 * needed({kTraining}));
  EXPECT_GT(needed({kPrediction}), 10 * needed({kTraining}));

  Cluster cluster = even_cluster(4);
  cluster.ranks[0].dense_flops *= 2;
  cluster.ranks[0].memory_bytes = kProcessBytes + (0.4 * alone);
  for (const bool drop_ranks : {true, false}) {
    for (const std::vector<Purpose>& purposes : {std::vector{kTraining, kEvaluation}, std::vector{kPrediction}}) {
      EXPECT_LE(evaluation_heavy(cluster, drop_ranks, purposes).ranks[0].predicted_peak_mib * kMebibyte,
                cluster.ranks[0].memory_bytes);
    }
  }
}

TEST_F(Planner, RanksWithoutMemoryAreLeftOutWhereverTheyAre) {
  Cluster cluster = even_cluster(5);
  for (RankSpec& rank : cluster.ranks)
    rank.memory_bytes =
        0.7 * (summary(even_cluster(1)).ranks[0].predicted_peak_mib * kMebibyte) + (0.3 * kProcessBytes);
  cluster.ranks[0].memory_bytes = cluster.ranks[3].memory_bytes = kProcessBytes / 2;
  const PlanSummary plan = summary(cluster, {});
  EXPECT_FALSE(plan.collectives.includes(0) || plan.collectives.includes(3));
}

TEST_F(Planner, APlanIsRepeatableAndReadsBackOnlyForItsOwnJob) {
  const PlanIdentity identity{{"model.hidden", "256"}, {kRanksKey, "4"}};
  const Plan made = plan(two_sites(), {.drop_ranks = false});
  write_plan(folder(), plan(two_sites(), {.drop_ranks = false}), identity);
  const Plan read = read_plan(folder(), identity);
  EXPECT_EQ(to_json(read.summary), to_json(made.summary));
  EXPECT_EQ(encode_shard({read.shard(3)}), encode_shard({made.shard(3)}));
  EXPECT_THAT([&] { read_plan(folder(), {{"model.hidden", "16"}, {kRanksKey, "4"}}); },
              refuses("model.hidden is 256 in the plan and 16 in this job"));
  write("shard-3.bin", encode_shard(made.compact_shard(2)));
  EXPECT_THAT([&] { read.shard(3); }, refuses("shard-3.bin: the shard is truncated, damaged or from another plan"));
  write("plan.json", read_file(folder() / "plan.json").substr(0, 200));
  EXPECT_THAT([&] { read_plan(folder(), identity); }, refuses("truncated"));
}

}  // namespace
}  // namespace graft::test
