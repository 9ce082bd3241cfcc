#include <gmock/gmock.h>

#include <cmath>

#include "core/src/kernels/adam.hpp"
#include "core/src/kernels/edges.hpp"
#include "tests/support/instruction_sets.hpp"
#include "tests/support/random_plans.hpp"

namespace graft::test {
namespace {

void for_each_edge(const EdgeIndex& index, const auto& visit) {
  for (Index edge = 0; edge < count_of(index.target_of_edge); ++edge)
    visit(edge, index.sources_of_target.columns[edge], index.target_of_edge[edge]);
}

class EdgeKernels : public OnInstructionSet {};
INSTANTIATE_TEST_SUITE_P(, EdgeKernels, OnInstructionSet::all(), OnInstructionSet::name);

TEST_P(EdgeKernels, TheWeightedSumAndItsGradientsMatchThePlainLoops) {
  constexpr Index kVertices = 60;
  Random random(1);
  const EdgeIndex index(random_graph(random, kVertices, 3), kVertices);
  for (const int heads : {1, 3}) {
    for (const int head_width : {1, 7, 8, 16, 29, 32, 33, 100}) {
      const int width = heads * head_width;
      const Dense weights = random_dense(random, count_of(index.target_of_edge), heads);
      const Dense in = random_dense(random, kVertices, width);
      const Dense gradient = random_dense(random, kVertices, width);
      std::array expected{Dense(kVertices, width), Dense(weights.rows, heads), Dense(kVertices, width)};
      for_each_edge(index, [&](Index edge, Index source, Index target) {
        for (int c = 0; c < width; ++c) {
          expected[0].at(target, c) += weights.at(edge, c / head_width) * in.at(source, c);
          expected[1].at(edge, c / head_width) += gradient.at(target, c) * in.at(source, c);
          expected[2].at(source, c) += weights.at(edge, c / head_width) * gradient.at(target, c);
        }
      });
      std::array actual{in, weights, in};
      weighted_sum(index, weights.view(), in.view(), actual[0].view());
      weighted_sum_backward(index, weights.view(), in.view(), gradient.view(), actual[1].view(), actual[2].view());
      for (int i = 0; i < 3; ++i) expect_near(actual[i], expected[i]);
    }
  }
}

TEST_P(EdgeKernels, AdditiveScoresAndTheSumsOfTheirSlopesMatchThePlainLoops) {
  constexpr Index kVertices = 40;
  constexpr int kHeads = 2;
  constexpr float kSlope = 0.2F;
  Random random(2);
  const EdgeIndex index(random_graph(random, kVertices, 3), kVertices);
  for (const int head_width : {1, 7, 8, 16, 33, 64, 85}) {
    const Dense sources = random_dense(random, kVertices, std::int64_t{kHeads} * head_width);
    const Dense targets = random_dense(random, kVertices, sources.width);
    const Dense attention = random_dense(random, kHeads, head_width);
    const Dense gradient = random_dense(random, count_of(index.target_of_edge), kHeads);
    std::array expected{Dense(gradient.rows, kHeads), Dense(kVertices, sources.width), Dense(kVertices, sources.width)};
    for_each_edge(index, [&](Index edge, Index source, Index target) {
      for (int c = 0; c < sources.width; ++c) {
        const float both = sources.at(source, c) + targets.at(target, c);
        const float slope = both > 0 ? 1 : kSlope;
        expected[0].at(edge, c / head_width) += attention.values[c] * slope * both;
        expected[1].at(source, c) += slope * gradient.at(edge, c / head_width);
        expected[2].at(target, c) += slope * gradient.at(edge, c / head_width);
      }
    });
    std::array actual{gradient, sources, targets};
    const AdditiveScores job{sources.view(), targets.view(), attention.view(), kSlope};
    additive_scores(index, job, actual[0].view());
    sum_slopes(index, job, gradient.view(), actual[1].view(), actual[2].view());
    for (int i = 0; i < 3; ++i) expect_near(actual[i], expected[i]);
  }
}

TEST_P(EdgeKernels, TheMaximumAndItsTiesMatchThePlainLoops) {
  constexpr Index kVertices = 40;
  Random random(3);
  const EdgeIndex index(random_graph(random, kVertices, 3), kVertices);
  for (const int width : {1, 7, 8, 33, 64, 85}) {
    const Dense in = random_dense(random, kVertices, width, 0.5);
    std::array actual{in, in, in};
    maximum(index.sources_of_target, in.view(), actual[0].view());
    count_ties(index.sources_of_target, in.view(), actual[0].view(), actual[1].view());
    spread_over_ties(index.targets_of_source, in.view(), actual[0].view(), actual[1].view(), actual[2].view());
    std::array expected{Dense(kVertices, width), Dense(kVertices, width)};
    for_each_edge(index, [&](Index /*edge*/, Index source, Index target) {
      for (int c = 0; c < width; ++c) {
        EXPECT_LE(in.at(source, c), actual[0].at(target, c));
        if (in.at(source, c) != actual[0].at(target, c)) continue;
        expected[0].at(target, c) += 1;
        expected[1].at(source, c) += actual[1].at(target, c);
      }
    });
    expect_near(actual[1], expected[0]);
    expect_near(actual[2], expected[1]);
    for (Index target = 0; target < kVertices; ++target)
      EXPECT_EQ(actual[1].at(target, width - 1) > 0, index.sources_of_target.degree(target) > 0);
  }
}

TEST_P(EdgeKernels, AdamUpdatesOnlyTheListedRows) {
  Random random(4);
  for (const int width : {1, 8, 21}) {
    const Dense before = random_dense(random, 5, width);
    const Dense gradient = random_dense(random, 2, width);
    std::array state{before, Dense(5, width), Dense(5, width)};
    const std::vector<Index> rows{3, 0};
    adam_step({gradient.view(), state[1].view(), state[2].view(), state[0].view(), 0.5F, 0, 1, 1, 0.25F},
              RowSet::of(rows));
    Dense expected = before;
    for (int c = 0; c < width; ++c) {
      for (const int at : {0, 1})
        expected.at(rows[at], c) = (0.5F * before.at(rows[at], c)) - std::copysign(0.25F, gradient.at(at, c));
    }
    expect_near(state[0], expected);
  }
}

TEST_P(EdgeKernels, TheSoftmaxTakesLargeScores) {
  const EdgeIndex index(Csr{{0, 2, 2, 3}, {1, 2, 0}}, 3);
  Dense scores(3, 2);
  scores.values = {1000, -1000, 1000 + std::log(3.0F), 0, -5, 5};
  Dense out(3, 2);
  edge_softmax(index, scores.view(), out.view());
  EXPECT_THAT(out.values, testing::Pointwise(testing::FloatNear(1e-4), {0.25F, 0.0F, 0.75F, 1.0F, 1.0F, 1.0F}));
}

TEST_P(EdgeKernels, TiesForTheMaximumShareItsGradient) {
  const Csr edges{{0, 3, 3}, {0, 1, 2}};
  Dense in(3, 2);
  in.values = {-1, 4, -2, 4, -3, 0};
  Dense out(2, 2);
  maximum(edges, in.view(), out.view());
  EXPECT_THAT(out.values, testing::ElementsAre(-1, 4, 0, 0));
  Dense shares(2, 2);
  count_ties(edges, in.view(), out.view(), shares.view());
  EXPECT_THAT(shares.values, testing::ElementsAre(1, 2, 0, 0));
  shares.values = {1, 3, 9, 9};
  Dense back(3, 2);
  spread_over_ties(transpose(edges, 3), in.view(), out.view(), shares.view(), back.view());
  EXPECT_THAT(back.values, testing::ElementsAre(1, 3, 0, 3, 0, 0));
}

}  // namespace
}  // namespace graft::test
