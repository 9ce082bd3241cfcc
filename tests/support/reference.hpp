#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "core/src/kernels/matrix.hpp"

/// Plain serial arithmetic that the fast code is checked against.
namespace graft::test {

using Random = std::mt19937_64;

inline int draw(Random& random, int least, int most) { return std::uniform_int_distribution(least, most)(random); }
inline bool chance(Random& random, double probability) { return std::bernoulli_distribution(probability)(random); }

struct Dense {
  Dense() = default;
  Dense(std::int64_t row_count, std::int64_t column_count)
      : rows(row_count), width(column_count), values(rows * width) {}

  float& at(std::int64_t row, std::int64_t column) { return values[(row * width) + column]; }
  float at(std::int64_t row, std::int64_t column) const { return values[(row * width) + column]; }
  Matrix view() { return {values.data(), rows, width}; }
  ConstMatrix view() const { return {values.data(), rows, width}; }

  std::int64_t rows = 0;
  std::int64_t width = 0;
  std::vector<float> values;
};

Dense random_dense(Random& random, std::int64_t rows, std::int64_t width, double density = 1);
Dense product(const Dense& a, const Dense& b);
Dense transposed(const Dense& a);
Dense sum(Dense a, const Dense& b);
/// Row r times scale[r]; an empty scale changes nothing.
Dense scale_rows(Dense a, const std::vector<float>& scale);
/// pattern * in, where an entry of the pattern is its weight, or 1 if it has none.
Dense gather(const Csr& pattern, const Dense& in);
Dense select_rows(const Dense& a, const std::vector<Index>& rows);

void expect_near(const Dense& actual, const Dense& expected, double tolerance = 1e-4);

}  // namespace graft::test
