#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/src/kernels/aggregate.hpp"
#include "core/src/kernels/loss.hpp"
#include "core/src/kernels/product.hpp"
#include "tests/support/instruction_sets.hpp"
#include "tests/support/random_plans.hpp"

namespace graft::test {
namespace {

constexpr std::array kWidths{1, 3, 7, 8, 16, 17, 40, 47, 64, 65, 100, 128, 131, 256, 602};

class Kernels : public OnInstructionSet {
 protected:
  Epilogue epilogue(bool relu, float drop, const float* bias = nullptr) {
    for (std::int64_t id = 0; id < 1000; ++id) ids_.push_back(GlobalId{id * 7919});
    return {bias, relu, drop, 42, ids_};
  }

 private:
  std::vector<GlobalId> ids_;
};

INSTANTIATE_TEST_SUITE_P(, Kernels, OnInstructionSet::all(), OnInstructionSet::name);

Dense plain_activate(const Epilogue& epilogue, Dense in) {
  for (std::int64_t row = 0; row < in.rows; ++row) {
    for (std::int64_t column = 0; column < in.width; ++column) {
      float& value = in.at(row, column);
      if (epilogue.bias != nullptr) value += epilogue.bias[column];
      if (epilogue.relu) value = std::max(value, 0.0F);
      value = dropout_keeps(epilogue, row, column) ? value / (1 - epilogue.drop_probability) : 0;
    }
  }
  return in;
}

/// What ReLU's gradient keeps of an output.
class Passed {
 public:
  explicit Passed(const Dense& output) : rows_(output.rows), width_(words_for(output.width)), words_(rows_ * width_) {
    mark_positive(output.view(), {words_.data(), rows_, width_});
  }
  ConstBitMatrix view() const { return {words_.data(), rows_, width_}; }

 private:
  std::int64_t rows_;
  std::int64_t width_;
  std::vector<std::uint32_t> words_;
};

Dense plain_activate_backward(Epilogue epilogue, Dense gradient, const Dense& output) {
  for (std::size_t i = 0; epilogue.relu && i < output.values.size(); ++i) {
    if (output.values[i] <= 0) gradient.values[i] = 0;
  }
  epilogue.bias = nullptr;
  epilogue.relu = false;
  return plain_activate(epilogue, gradient);
}

struct Compressed {
  explicit Compressed(const Dense& dense) {
    for (Index row = 0; row < dense.rows; ++row) {
      for (Index column = 0; column < dense.width; ++column) {
        if (dense.at(row, column) == 0) continue;
        pattern.columns.push_back(column);
        values.push_back(dense.at(row, column));
      }
      pattern.end_row();
    }
  }
  SparseMatrix view() const { return {&pattern, values.data()}; }

  Csr pattern;
  std::vector<float> values;
};

TEST_P(Kernels, AggregationMatchesThePlainSumForwardAndBackward) {
  Random random(1);
  const Csr graph = random_graph(random, 700, 4);
  for (const Csr& edges : {graph, transpose(graph, graph.rows())}) {
    for (const int width : kWidths) {
      const Dense in = random_dense(random, 700, width);
      const Dense base = random_dense(random, draw(random, 0, 700), width);
      const std::vector<float> source_scale = random_dense(random, chance(random, 0.5) ? 700 : 0, 1).values;
      const std::vector<float> target_scale = random_dense(random, chance(random, 0.5) ? 700 : 0, 1).values;
      const Dense expected = scale_rows(gather(edges, scale_rows(in, source_scale)), target_scale);
      Dense out = random_dense(random, 700, width);
      aggregate({&edges, in.view(), out.view(), source_scale, target_scale, base.view()});
      expect_near(out, sum(expected, base));
      aggregate({&edges, in.view(), out.view(), source_scale, target_scale, out.view()});
      expect_near(out, sum(sum(expected, base), expected));
    }
  }
}

TEST_P(Kernels, ActivationMatchesItsDefinition) {
  Random random(2);
  for (const int width : kWidths) {
    const Dense in = random_dense(random, 150, width);
    const Dense bias = random_dense(random, 1, width);
    const Epilogue step = epilogue(chance(random, 0.5), chance(random, 0.7) ? 0.3F : 0,
                                   chance(random, 0.5) ? bias.values.data() : nullptr);
    Dense out(150, width);
    activate(step, in.view(), out.view());
    expect_near(out, plain_activate(step, in));
    Dense gradient(150, width);
    activate_backward(step, in.view(), Passed(out).view(), gradient.view());
    expect_near(gradient, plain_activate_backward(step, in, out));
  }
}

TEST_P(Kernels, SparseDropoutHasTheDenseMask) {
  Random random(3);
  const Dense in = random_dense(random, 90, 300, 0.1);
  const Epilogue step = epilogue(false, 0.5);
  Compressed sparse(in);
  drop_sparse(step, sparse.view(), sparse.values.data());
  std::erase(sparse.values, 0.0F);
  EXPECT_EQ(sparse.values, Compressed(plain_activate(step, in)).values);
}

TEST_P(Kernels, ProductsMatchThePlainOnesForwardAndBackward) {
  Random random(4);
  for (int round = 0; round < 60; ++round) {
    SCOPED_TRACE(round);
    const int rows = draw(random, 0, 330);
    const int in_width = kWidths[draw(random, 0, kWidths.size() - 1)];
    const int out_width = kWidths[draw(random, 0, kWidths.size() - 2)];
    const std::array in{random_dense(random, rows, in_width, round % 2 == 0 ? 1 : 0.2),
                        random_dense(random, rows, in_width, 0.25)};
    const std::array weights{random_dense(random, out_width, in_width), random_dense(random, out_width, in_width)};
    const Dense bias = random_dense(random, 1, out_width);
    const Epilogue step = epilogue(chance(random, 0.5), chance(random, 0.5) ? 0.5F : 0, bias.values.data());
    const Compressed compressed(in[0]);
    const bool sparse = round % 4 == 1;
    const Operand first{in[0].view(), sparse ? compressed.view() : SparseMatrix()};
    std::vector<Index> shuffled(rows);
    std::iota(shuffled.begin(), shuffled.end(), 0);
    std::ranges::shuffle(shuffled, random);
    const RowSet set = round % 3 == 0 ? RowSet::of(shuffled) : RowSet{rows};

    std::array packed{PackedMatrix::of_transpose(weights[0].view()), PackedMatrix::of_transpose(weights[1].view())};
    Dense out(rows, out_width);
    multiply(std::array{ForwardTerm{first, &packed.front()}, ForwardTerm{{in[1].view()}, &packed.back()}}, step, set,
             out.view());
    expect_near(
        out, plain_activate(step, sum(product(in[0], transposed(weights[0])), product(in[1], transposed(weights[1])))));

    const Dense given = random_dense(random, rows, out_width);
    const Dense gradient = plain_activate_backward(step, given, out);
    const Dense earlier = random_dense(random, rows / 2, in_width);
    packed = {PackedMatrix::of(weights[0].view()), PackedMatrix::of(weights[1].view())};
    std::array weight_gradients{Dense(out_width, in_width), Dense(out_width, in_width)};
    Dense in_gradient = sum(Dense(rows, in_width), earlier);
    Dense overwritten = in[0];
    Dense bias_gradient(1, out_width);
    const std::array terms{
        BackwardTerm{sparse ? first : Operand{overwritten.view()}, &packed.front(),
                     sparse ? Matrix() : overwritten.view(), 0, weight_gradients[0].view()},
        BackwardTerm{{in[1].view()}, &packed.back(), in_gradient.view(), earlier.rows, weight_gradients[1].view()}};
    multiply_backward(terms, {given.view(), step, Passed(out).view(), bias_gradient.values.data()}, set);
    expect_near(weight_gradients[0], product(transposed(gradient), in[0]));
    expect_near(weight_gradients[1], product(transposed(gradient), in[1]));
    expect_near(in_gradient, sum(product(gradient, weights[1]), earlier));
    if (!sparse) expect_near(overwritten, product(gradient, weights[0]));
    Dense ones(1, rows);
    std::ranges::fill(ones.values, 1.0F);
    expect_near(bias_gradient, product(ones, gradient));
  }
}

TEST_P(Kernels, ARowHasTheSameBitsInASparseTileAndInADenseOne) {
  Random random(5);
  const Dense weight = random_dense(random, 200, 70);
  const PackedMatrix packed = PackedMatrix::of(weight.view());
  const Dense row = random_dense(random, 1, 200, 0.3);
  std::vector<std::vector<float>> results;
  for (const double density : {0.05, 1.0}) {
    Dense in = random_dense(random, 90, 200, density);
    std::ranges::copy(row.values, in.values.begin());
    Dense out(90, 70);
    multiply(std::array{ForwardTerm{{in.view()}, &packed}}, {}, {90}, out.view());
    results.push_back(select_rows(out, {0}).values);
  }
  EXPECT_EQ(results[0], results[1]);
}

TEST_P(Kernels, CrossEntropyMatchesItsDefinition) {
  Random random(6);
  for (const int width : kWidths) {
    const Dense scores = scale_rows(random_dense(random, 1500, width), std::vector(1500, 30.0F));
    Dense labels(1500, 1);
    std::vector<SplitBits> splits;
    Dense expected(1500, width);
    double loss = 0;

    for (Index row = 0; row < 1500; ++row) {
      const int label = draw(random, 0, width - 1);
      labels.at(row, 0) = static_cast<float>(label);
      const Split split = kSplits[draw(random, 0, 2)];
      splits.push_back(bit_of(split));
      const std::span values(scores.view().row(row), width);
      ASSERT_EQ(best_class(values), std::ranges::max_element(values) - values.begin());
      if (split != kTrain) continue;
      double total = 0;
      for (const double value : values) total += std::exp(value);
      loss += std::log(total) - values[label];
      for (int c = 0; c < width; ++c)
        expected.at(row, c) = static_cast<float>(((std::exp(values[c]) / total) - (c == label ? 1 : 0)) / 2);
    }
    Dense gradient = random_dense(random, 1500, width);
    EXPECT_NEAR(cross_entropy({scores.view(), labels.view(), splits, gradient.view(), 0.5}), loss / 2,
                1e-5 * (1 + loss));
    expect_near(gradient, expected, 1e-5);
  }
}

TEST_P(Kernels, ANanScoreMakesTheLossNan) {
  for (int column = 0; column < 11; ++column) {
    Dense scores(1, 11);
    scores.at(0, column) = NAN;
    EXPECT_TRUE(std::isnan(
        cross_entropy({scores.view(), Dense(1, 1).view(), std::vector{bit_of(kTrain)}, Dense(1, 11).view()})));
  }
}

TEST(Dropout, KeepsTheRightShareIndependentlyOfNeighbouringRowsColumnsAndKeys) {
  constexpr int kSide = 600;
  std::vector<GlobalId> ids;
  for (std::int64_t id = 0; id <= kSide; ++id) ids.push_back(GlobalId{id});
  for (const float drop : {0.1F, 0.5F}) {
    const Epilogue one{.drop_probability = drop, .key = 7, .ids = ids};
    const Epilogue other{.drop_probability = drop, .key = 8, .ids = ids};
    std::array<double, 4> kept{};
    for (int row = 0; row < kSide; ++row) {
      for (int column = 0; column < kSide; ++column) {
        if (!dropout_keeps(one, row, column)) continue;
        const std::array also{true, dropout_keeps(one, row + 1, column), dropout_keeps(one, row, column + 1),
                              dropout_keeps(other, row, column)};
        std::ranges::transform(kept, also, kept.begin(), std::plus());
      }
    }
    EXPECT_NEAR(kept[0] / kSide / kSide, 1 - drop, 0.004);
    for (int i = 1; i < 4; ++i) EXPECT_NEAR(kept[i] / kept[0], 1 - drop, 0.005);
  }
}

}  // namespace
}  // namespace graft::test
