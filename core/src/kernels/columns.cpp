#include "core/src/kernels/columns.hpp"

#include <algorithm>
#include <vector>

namespace graft {
namespace {

constexpr std::int64_t kRowsInTask = 256;

float weight_of(const CentredRows& centred, std::int64_t row) {
  return centred.weights == nullptr ? 1 : centred.weights[row];
}

/// `sums` has room for both rows of a result.
void add_row(ConstMatrix left, const CentredRows& right, std::int64_t row, float* sums) {
  const std::int64_t width = right.rows.width;
  const float weight = weight_of(right, row);
  const float* values = right.rows.row(row);
  const float* centre = right.centre;
  const float* factors = left.data == nullptr ? values : left.row(row);
  const float of_centre = left.data == nullptr ? 1 : 0;
#pragma omp simd
  for (std::int64_t c = 0; c < width; ++c) {
    const float factor = weight * (factors[c] - (of_centre * centre[c]));
    sums[c] += factor;
    sums[width + c] += factor * (values[c] - centre[c]);
  }
}

}  // namespace

void sum_columns(ConstMatrix left, const CentredRows& right, Matrix out) {
  const std::int64_t tasks = (right.rows.rows + kRowsInTask - 1) / kRowsInTask;
  const std::int64_t count = 2 * out.width;
  std::vector<float> of_tasks(tasks * count);
#pragma omp parallel for if (tasks > 1)
  for (std::int64_t task = 0; task < tasks; ++task) {
    for (std::int64_t row = task * kRowsInTask; row < std::min(right.rows.rows, (task + 1) * kRowsInTask); ++row)
      add_row(left, right, row, of_tasks.data() + (task * count));
  }
  std::vector<double> sums(count);
  for (std::int64_t task = 0; task < tasks; ++task) {
    for (std::int64_t at = 0; at < count; ++at) sums[at] += of_tasks[(task * count) + at];
  }
  std::ranges::copy(sums, out.data);
}

void map_columns(const ColumnMap& map, const Epilogue& epilogue, Matrix out) {
#pragma omp parallel for if (out.rows > kRowsInTask)
  for (std::int64_t row = 0; row < out.rows; ++row) {
    const float weight = weight_of(map.centred, row);
    const float* values = map.centred.rows.row(row);
    const float* centre = map.centred.centre;
    const float* scale = map.scale;
    const float* shift = map.shift;
    float* result = out.row(row);
    const auto mapped = [=](std::int64_t c) { return weight * (((values[c] - centre[c]) * scale[c]) + shift[c]); };
    if (map.other.data == nullptr) {
#pragma omp simd
      for (std::int64_t c = 0; c < out.width; ++c) result[c] = mapped(c);
    } else {
      const float* other = map.other.row(row);
      const float* other_scale = map.other_scale;
#pragma omp simd
      for (std::int64_t c = 0; c < out.width; ++c) result[c] = mapped(c) + (other[c] * other_scale[c]);
    }
    if (epilogue.makes_zeros()) activate_row(epilogue, row, result, result, out.width);
  }
}

}  // namespace graft
