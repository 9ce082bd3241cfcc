#include "core/src/kernels/packing.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "tests/support/instruction_sets.hpp"
#include "tests/support/reference.hpp"

namespace graft::test {
namespace {

constexpr Index kPackedRows = 40;

Dense with_zeros(Random& random, std::int64_t width, double density) {
  Dense rows = random_dense(random, kPackedRows, width);
  for (float& value : rows.values) value = chance(random, density) ? value : 0;
  return rows;
}

/// Returns what arrives, and the bytes that it took.
std::pair<Dense, std::size_t> send(const Dense& rows, const RowFormat& sender, const RowFormat& receiver) {
  std::vector<std::byte> wire(rows.rows * most_packed_bytes(rows.width));
  wire.resize(pack_rows(sender, rows.view(), 0, kPackedRows, wire.data()));
  wire.shrink_to_fit();
  Dense arrived(rows.rows, rows.width);
  std::ranges::fill(arrived.values, 7);
  unpack_rows(receiver, wire.data(), 0, kPackedRows, arrived.view());
  return {arrived, wire.size()};
}

class PackingKernels : public OnInstructionSet {};
INSTANTIATE_TEST_SUITE_P(, PackingKernels, OnInstructionSet::all(), OnInstructionSet::name);

TEST_P(PackingKernels, IsExactAndReturnsGradientsOnlyWhereRowsWereNotZero) {
  Random random(1);
  for (const std::int64_t width : {1, 2, 3, 7, 9, 17, 32, 33, 100, 256}) {
    for (const double density : {0.0, 0.25, 0.99, 1.0}) {
      SCOPED_TRACE(testing::Message() << width << " " << density);
      const Dense rows = with_zeros(random, width, density);
      std::array bits{std::vector<std::uint32_t>(kPackedRows * words_for(width)),
                      std::vector<std::uint32_t>(kPackedRows * words_for(width))};
      const auto at_end = [&](int end) { return BitMatrix{bits.at(end).data(), kPackedRows, words_for(width)}; };
      const auto [arrived, bytes] = send(rows, {.travelled = at_end(0)}, {.travelled = at_end(1)});
      EXPECT_EQ(arrived.values, rows.values);
      EXPECT_EQ(bits[0], bits[1]);

      const Dense gradient = with_zeros(random, width, 1);
      const auto [returned, returned_bytes] = send(gradient, {.wanted = at_end(1)}, {.wanted = at_end(0)});
      for (std::size_t at = 0; at < rows.values.size(); ++at)
        ASSERT_TRUE(rows.values[at] == 0 || returned.values[at] == gradient.values[at]);
      if (width < 100 || density == 0) continue;
      for (const auto& [sent, is_known] : {std::pair(bytes, false), std::pair(returned_bytes, true)})
        EXPECT_NEAR(static_cast<double>(sent) / kPackedRows /
                        packed_bytes(static_cast<double>(width), density, is_known, Compression::none),
                    1, 0.1);
    }
  }
}

TEST_P(PackingKernels, RoundsToInt8WithoutBiasAndMakesNoZeros) {
  constexpr int kSeeds = 400;
  Random random(2);
  Dense rows = with_zeros(random, 48, 0.5);
  rows.values.front() = 1e-6F;
  Dense mean(rows.rows, rows.width);
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    const RowFormat format{.compression = Compression::int8, .seed = seed * 0x9e3779b97f4a7c15};
    const auto [arrived, bytes] = send(rows, format, format);
    ASSERT_LT(bytes, rows.values.size());
    for (std::size_t at = 0; at < rows.values.size(); ++at) {
      ASSERT_EQ(arrived.values[at] == 0, rows.values[at] == 0);
      mean.values[at] += arrived.values[at] / kSeeds;
    }
  }
  const float step = std::abs(std::ranges::max(rows.values, {}, [](float value) { return std::abs(value); })) / 127;
  EXPECT_THAT(mean.values, testing::Pointwise(testing::FloatNear(step / 8), rows.values));
}

TEST_P(PackingKernels, KeepsADivergenceVisible) {
  Random random(3);
  for (const Compression form : {Compression::none, Compression::bf16, Compression::int8}) {
    for (const float odd : {NAN, INFINITY}) {
      Dense rows = with_zeros(random, 64, 0.5);
      rows.values[5] = odd;
      EXPECT_FALSE(std::isfinite(send(rows, {form}, {form}).first.values[5]));
    }
  }
}

TEST_P(PackingKernels, FeedsAGradientsRoundingErrorBack) {
  constexpr int kUpdates = 1000;
  const std::vector<float> gradient{1, 1e-3F, 0, -0.3333F};  // the second is less than half a step
  std::vector<float> residuals(gradient.size());
  std::vector<float> mean(gradient.size());
  std::vector<std::byte> wire(quantized_bytes(gradient.size()));
  for (int update = 0; update < kUpdates; ++update) {
    std::vector<float> own = gradient;
    std::vector<float> arrived(gradient.size());
    quantize_with_feedback(own, residuals, wire.data());
    dequantize(wire.data(), arrived);
    ASSERT_EQ(arrived, own);
    for (std::size_t at = 0; at < mean.size(); ++at) mean[at] += arrived[at] / kUpdates;
  }
  EXPECT_THAT(mean, testing::Pointwise(testing::FloatNear(3e-5F), gradient));
  EXPECT_EQ(mean[2], 0);
}

}  // namespace
}  // namespace graft::test
