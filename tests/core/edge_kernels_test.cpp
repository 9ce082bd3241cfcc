#include <gmock/gmock.h>

#include <cmath>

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
