#include <gmock/gmock.h>

#include "runtime/src/train/replanning/drift.hpp"
#include "runtime/src/train/replanning/team_review.hpp"
#include "tests/support/random_plans.hpp"

namespace graft::test {
namespace {

/// Two ranks that were predicted to take 0.8 s an epoch, and take 1 s.
class Drifting : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(alarm_after(5, {1, {0.9, 0.9}}), 0); }

  /// The first of so many equal epochs that raises the alarm; or 0.
  int alarm_after(int epochs, const EpochTimes& times) {
    for (int epoch = 1; epoch <= epochs; ++epoch) {
      if (drift_.observe(times) > 0) return epoch;
    }
    return 0;
  }

  Cluster& now() { return now_; }
  bool is_explained() { return drift_.is_explained_by(even_cluster(2), now_, 1e6); }

 private:
  Cluster now_ = even_cluster(2);
  RankSummary rank_{.predicted_compute_seconds = 0.7, .row_bytes_to = {{0, 100'000'000}, {1, 100'000'000}}};
  PlanSummary plan_{.predicted_epoch_seconds = 0.8, .ranks = {rank_, rank_}, .collectives = {{{0, 1}}}};
  Drift drift_{plan_, true};
};

TEST_F(Drifting, NoiseAndSpikesRaiseNoAlarm) {
  Random random(1);
  for (int epoch = 0; epoch < 1000; ++epoch) {
    const double all = draw(random, 70, 150) / 100.0;
    const double spike = epoch % 10 < 2 ? 5 : 0;
    EXPECT_EQ(alarm_after(1, {all + spike, {0.9 * all, (0.9 * all) + spike}}), 0);
  }
}

TEST_F(Drifting, ASlowRankIsSeenAndExplained) {
  EXPECT_EQ(alarm_after(10, {2.8, {0.9, 2.7}}), 3);
  now().ranks[1].dense_flops /= 3;
  EXPECT_TRUE(is_explained());
}

TEST_F(Drifting, ASlowLinkIsSeenAndExplained) {
  EXPECT_EQ(alarm_after(10, {1.7, {0.9, 0.9}}), 3);
  now().ranks[1].nic.out /= 10;
  EXPECT_TRUE(is_explained());
}

TEST_F(Drifting, WhatNoMeasurementExplainsBecomesTheRule) {
  EXPECT_EQ(alarm_after(10, {2.8, {0.9, 2.7}}), 3);
  now().ranks[0].dense_flops /= 3;  // not the rank that took longer
  now().ranks[1].nic.out *= 10;
  EXPECT_FALSE(is_explained());
  EXPECT_EQ(alarm_after(100, {2.8, {0.9, 2.7}}), 0);
}

/// The answer after four epochs, in which each rank computes for so many seconds.
std::optional<Correction> review_of(TeamReview& review, const PlanSummary& plan, double seconds, double computing) {
  review.begin(plan);
  for (int epoch = 0; epoch < 3; ++epoch) EXPECT_FALSE(review.observe({seconds, {computing, computing}}));
  return review.observe({seconds, {computing, computing}});
}

TEST(TeamReview, ChangesTheTeamIfTheCorrectedModelPrefersAnotherAndGoesBackIfThatIsSlower) {
  const PlanSummary alone{.predicted_epoch_seconds = 1,
                          .ranks = {{.predicted_compute_seconds = 1}, {}},
                          .collectives = {.islands = {{0}}},
                          .rivals = {{{0, 1}, 1.3, 0.5}}};
  const PlanSummary both{.ranks = {{}, {}}, .collectives = {.islands = {{0, 1}}}};
  TeamReview as_predicted;
  EXPECT_FALSE(review_of(as_predicted, alone, 1.1, 1.1));

  for (const double seconds_of_both : {2.4, 3.5}) {
    TeamReview review;
    const Correction correction = review_of(review, alone, 3, 3).value_or(Correction());
    EXPECT_EQ(correction.team, (std::vector{0, 1}));
    EXPECT_DOUBLE_EQ(correction.work_factor, 3);
    EXPECT_NEAR(correction.gained_seconds, 0.7, 1e-9);
    EXPECT_EQ(review_of(review, both, seconds_of_both, 1.5).value_or(Correction()).team,
              seconds_of_both > 3 ? std::vector{0} : std::vector<int>());
    EXPECT_FALSE(review_of(review, alone, 9, 9));
  }
}

}  // namespace
}  // namespace graft::test
