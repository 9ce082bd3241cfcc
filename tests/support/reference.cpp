#include <gtest/gtest.h>

#include <cmath>

#include "tests/support/reference.hpp"

namespace graft::test {

Dense random_dense(Random& random, std::int64_t rows, std::int64_t width, double density) {
  Dense result(rows, width);
  for (float& value : result.values)
    value = chance(random, density) ? std::uniform_real_distribution<float>(-1, 1)(random) : 0;
  return result;
}

Dense product(const Dense& a, const Dense& b) {
  Dense result(a.rows, b.width);
  for (std::int64_t i = 0; i < a.rows; ++i) {
    for (std::int64_t k = 0; k < a.width; ++k) {
      for (std::int64_t j = 0; j < b.width; ++j) result.at(i, j) += a.at(i, k) * b.at(k, j);
    }
  }
  return result;
}

Dense transposed(const Dense& a) {
  Dense result(a.width, a.rows);
  for (std::int64_t i = 0; i < a.rows; ++i) {
    for (std::int64_t j = 0; j < a.width; ++j) result.at(j, i) = a.at(i, j);
  }
  return result;
}

Dense sum(Dense a, const Dense& b) {
  for (std::size_t i = 0; i < b.values.size(); ++i) a.values.at(i) += b.values[i];
  return a;
}

Dense scale_rows(Dense a, const std::vector<float>& scale) {
  for (std::int64_t i = 0; !scale.empty() && i < std::ssize(a.values); ++i) a.values[i] *= scale.at(i / a.width);
  return a;
}

Dense gather(const Csr& pattern, const Dense& in) {
  Dense result(pattern.rows(), in.width);
  for (Index row = 0; row < pattern.rows(); ++row) {
    for (std::int64_t entry = pattern.offsets[row]; entry < pattern.offsets[row + 1]; ++entry) {
      const float weight = pattern.weights.empty() ? 1 : pattern.weights[entry];
      for (std::int64_t j = 0; j < in.width; ++j)
        result.at(row, j) += weight * in.values.at((pattern.columns[entry] * in.width) + j);
    }
  }
  return result;
}

Dense select_rows(const Dense& a, const std::vector<Index>& rows) {
  Csr pattern;
  for (const Index row : rows) {
    pattern.columns.push_back(row);
    pattern.end_row();
  }
  return gather(pattern, a);
}

void expect_near(const Dense& actual, const Dense& expected, double tolerance) {
  ASSERT_EQ(actual.rows, expected.rows);
  ASSERT_EQ(actual.width, expected.width);
  for (std::int64_t i = 0; i < std::ssize(actual.values); ++i) {
    ASSERT_NEAR(actual.values[i], expected.values[i], tolerance * (1 + std::abs(expected.values[i])))
        << "at row " << i / actual.width << ", column " << i % actual.width;
  }
}

}  // namespace graft::test
