#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <thread>

#include <graft/gloo/gloo.hpp>

#include "comm/src/collectives/collectives.hpp"
#include "comm/src/transport/control.hpp"
#include "core/src/util/hash.hpp"
#include "tests/ranks/world.hpp"
#include "tests/support/random_plans.hpp"

namespace graft::test {
namespace {

using Counts = std::vector<std::int64_t>;

constexpr int kFirstRingRound = 7;

/// Random islands of any sizes, on random links, that take MPI and Gloo in turn. Round 0 and 1 have one island, and
/// the last two take a ring for buffers of any size.
class Islands : public testing::TestWithParam<int> {
 protected:
  static void SetUpTestSuite() { register_gloo(); }

  Collectives& collectives() { return collectives_; }
  static int rank() { return world().rank(); }

  /// One buffer for each rank.
  std::vector<Dense> draw_values(std::int64_t count) {
    std::vector<Dense> all(world().size());
    std::ranges::generate(all, [&] { return random_dense(random_, 1, count); });
    return all;
  }

  /// Some are 0, and some pass the size of a chunk.
  Counts draw_counts() {
    Counts counts(world().size());
    std::ranges::generate(
        counts, [&] { return chance(random_, 0.3) ? 0 : draw(random_, 1, chance(random_, 0.5) ? 9 : 70'001); });
    return counts;
  }

  /// The values that all ranks together send between islands during `work`.
  std::int64_t values_between_islands(const auto& work) {
    const auto sent = [] {
      const std::vector<std::int64_t> bytes = bytes_sent();
      return std::reduce(bytes.begin(), bytes.end());
    };
    const std::int64_t before = sent();
    work();
    const std::vector<std::int64_t> bytes = all_gather(world(), sent() - before);
    return std::reduce(bytes.begin(), bytes.end()) / 4;
  }

  std::int64_t other_islands() const { return std::ssize(collectives_.plan().islands) - 1; }

 private:
  Collectives connect() {
    const int size = world().size();
    CollectivePlan plan{
        std::vector<std::vector<int>>(std::min(size, GetParam() == kFirstRingRound ? 3 : 1 + (GetParam() / 2)))};
    for (int member = 0; member < size; ++member)
      plan.islands[member < count_of(plan.islands) ? member : draw(random_, 0, count_of(plan.islands) - 1)].push_back(
          member);
    plan.trees = grow_trees(Network(random_cluster(random_, size)), plan.islands, 1e6);
    if (GetParam() % 2 == 0) plan.ring = make_ring(plan.islands);
    if (GetParam() >= kFirstRingRound) plan.trees = make_ring(plan.islands);
    return {world(), plan, (plan.island_of(rank()) + GetParam()) % 2 == 0 ? "mpi" : "gloo"};
  }

  Random random_{static_cast<std::uint64_t>(GetParam())};
  Collectives collectives_ = connect();
};

INSTANTIATE_TEST_SUITE_P(, Islands, testing::Range(0, kFirstRingRound + 2));

TEST(IslandLibrary, NoMemberGoesOnWhileAnotherStillConnects) {
  if (world().size() == 1) GTEST_SKIP();
  std::shared_ptr<Rendezvous> met;
  register_island_library("slow", [&](const std::shared_ptr<Rendezvous>& rendezvous) {
    met = rendezvous;
    if (rendezvous->member() == 1) {
      std::this_thread::sleep_for(std::chrono::milliseconds(300));
      EXPECT_FALSE(rendezvous->has("went on"));
    }
    return std::unique_ptr<Island>();
  });
  const std::vector<std::vector<int>> islands{other_ranks({}, world().size())};
  const Collectives collectives(world(), {islands, make_ring(islands)}, "slow");
  if (world().rank() == 0) met->set("went on", "yes");
  barrier(world());
}

Dense total_of(const std::vector<Dense>& all) { return std::accumulate(all.begin() + 1, all.end(), all.front(), sum); }

std::int64_t start_of(const Counts& counts, int block) { return std::reduce(counts.begin(), counts.begin() + block); }

Dense block_of(const Dense& values, const Counts& counts, int block) {
  Dense result(1, counts[block]);
  std::copy_n(values.values.begin() + start_of(counts, block), counts[block], result.values.begin());
  return result;
}

TEST_P(Islands, AllReduceGivesAllTheSameBitsAtTheLeastVolume) {
  for (const int count : {0, 1, 5, 1023, 8193, 100'003, GetParam() % 3 == 0 ? 5'000'001 : 2}) {
    const std::vector<Dense> all = draw_values(count);
    Dense own = all[rank()];
    const std::int64_t sent = values_between_islands([&] { collectives().all_reduce(own.values)->wait(); });
    expect_near(own, total_of(all));
    EXPECT_THAT(all_gather(world(), hash_of(own.values)), testing::Each(hash_of(own.values)));
    // A small sum crosses once, from every island to every other.
    const bool direct = collectives().plan().goes_direct(4.0 * count);
    EXPECT_EQ(sent, count * other_islands() * (direct ? other_islands() + 1 : 2));
  }
}

TEST_P(Islands, ManySumsAreUnderWayAtOnce) {
  std::vector<Dense> totals;
  std::vector<Dense> own;
  for (int i = 0; i < 30; ++i) {
    const std::vector<Dense> all = draw_values(i % 3 == 0 ? i : 1500 * i);
    totals.push_back(total_of(all));
    own.push_back(all[rank()]);
  }
  std::vector<Collectives::Pending> pending(own.size());
  std::ranges::transform(own, pending.begin(), [&](Dense& values) { return collectives().all_reduce(values.values); });
  for (std::size_t i = own.size(); i-- > 0;) {
    pending[i]->wait();
    expect_near(own[i], totals[i]);
  }
}

TEST_P(Islands, MoreSumsThanThereAreTagsStayApart) {
  if (GetParam() != 2) GTEST_SKIP() << "once is enough";
  std::vector<float> values(Transport::kLastTag + 100);
  std::iota(values.begin(), values.end(), 0.0F);
  std::vector<Collectives::Pending> pending(values.size());
  std::ranges::transform(values, pending.begin(), [&](float& value) { return collectives().all_reduce({&value, 1}); });
  for (std::size_t i = 0; i < values.size(); ++i) {
    pending[i]->wait();
    ASSERT_EQ(values[i], i * world().size());
  }
}

TEST_P(Islands, ReduceScatterAndAllGatherCrossOnceForEachOtherIsland) {
  for (int round = 0; round < 3; ++round) {
    const Counts counts = draw_counts();
    const std::int64_t count = start_of(counts, world().size());
    const std::vector<Dense> all = draw_values(count);
    Dense own = all[rank()];
    EXPECT_EQ(values_between_islands([&] { collectives().reduce_scatter(own.values, counts)->wait(); }),
              count * other_islands());
    expect_near(block_of(own, counts, rank()), block_of(total_of(all), counts, rank()));

    own = all[rank()];
    EXPECT_EQ(values_between_islands([&] { collectives().all_gather(own.values, counts)->wait(); }),
              count * other_islands());
    for (int peer = 0; peer < world().size(); ++peer)
      expect_near(block_of(own, counts, peer), block_of(all[peer], counts, peer), 0);
  }
}

TEST_P(Islands, BroadcastWorksFromAnyRoot) {
  for (int root = 0; const std::int64_t count : draw_counts()) {
    const std::vector<Dense> all = draw_values(count);
    Dense own = all[rank()];
    EXPECT_EQ(values_between_islands([&] { collectives().broadcast(own.values, root)->wait(); }),
              count * other_islands());
    expect_near(own, all[root++], 0);
  }
}

TEST_P(Islands, AllToAllTakesUnequalCounts) {
  const int size = world().size();
  std::vector<Counts> out_counts;
  std::vector<Dense> out;
  Counts in_counts;
  std::int64_t crossing = 0;
  for (int from = 0; from < size; ++from) {
    const Counts& counts = out_counts.emplace_back(draw_counts());
    out.push_back(draw_values(start_of(counts, size)).front());
    in_counts.push_back(counts[rank()]);
    for (int to = 0; to < size; ++to)
      crossing += collectives().plan().island_of(from) != collectives().plan().island_of(to) ? counts[to] : 0;
  }
  Dense in(1, start_of(in_counts, size));
  EXPECT_EQ(values_between_islands([&] {
              collectives().all_to_all(out[rank()].values, out_counts[rank()], in.values, in_counts)->wait();
            }),
            crossing);
  for (int from = 0; from < size; ++from)
    expect_near(block_of(in, in_counts, from), block_of(out[from], out_counts[from], rank()), 0);
  EXPECT_THROW(collectives().all_gather(in.values, Counts(size + 1)), ContractError);
}

TEST(GradientSums, AreTheSameOnAllRanksWhenPacedAndRoundedAndLetUrgentSumsPass) {
  std::vector<std::vector<int>> islands;
  for (int rank = 0; rank < world().size(); ++rank)
    (rank % 3 == 2 ? islands.back() : islands.emplace_back()).push_back(rank);
  const Network network(even_cluster(world().size()));
  Collectives collectives(
      world(), {.islands = islands, .trees = grow_trees(network, islands, 1e6), .window_bytes = kChunkBytes}, "mpi");

  Random random(1);
  for (const std::int64_t count : {1, 100, 300'001}) {
    std::vector<Dense> all(world().size());
    std::ranges::generate(all, [&] { return random_dense(random, 1, count); });
    Dense expected(1, count);
    for (const Dense& part : all) expected = sum(expected, part);

    Dense& own = all[world().rank()];
    std::vector<float> residuals(count);
    std::vector<float> urgent(512, 1);
    const Collectives::Pending gradients = collectives.all_reduce_gradients(own.values, residuals, nullptr, {});
    collectives.all_reduce_urgently(urgent, nullptr, {})->wait();
    EXPECT_THAT(urgent, testing::Each(static_cast<float>(world().size())));
    gradients->wait();
    EXPECT_THAT(all_gather(world(), own.values), testing::Each(own.values));
    for (const std::vector<float>& lost : all_gather(world(), residuals))
      std::ranges::transform(own.values, lost, own.values.begin(), std::plus());
    expect_near(own, expected);
  }
}

}  // namespace
}  // namespace graft::test
