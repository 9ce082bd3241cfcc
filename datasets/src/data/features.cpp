#include "datasets/src/data/features.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include <graft/core/error.hpp>

#include "core/src/util/hash.hpp"
#include "core/src/util/phase_progress.hpp"

namespace graft {
namespace {

/// Checkpoints store a hash that is chained over slices of this size, so it is part of their format.
constexpr std::int64_t kSliceValues = 4 << 20;

/// PyG's NormalizeFeatures: shift the least value of all to 0, then divide each row by its sum if that is above 1.
void normalize(std::span<float> row, float shift) {
  for (float& value : row) value -= shift;
  const auto sum = static_cast<float>(std::max(1.0, std::accumulate(row.begin(), row.end(), 0.0)));
  for (float& value : row) value /= sum;
}

void expand(const Csr& nonzeros, Matrix out) {
  std::ranges::fill(out.values(), 0.0F);
  for (Index row = 0; row < nonzeros.rows(); ++row) {
    for (std::int64_t entry = nonzeros.offsets[row]; entry < nonzeros.offsets[row + 1]; ++entry)
      out.row(row)[nonzeros.columns[entry]] = nonzeros.weights[entry];
  }
}

}  // namespace

FeatureSource::FeatureSource(std::string name, std::int64_t rows, std::int64_t width)
    : name_(std::move(name)), rows_(rows), width_(width) {
  if (rows >= 0 && width > 0 && rows <= kMaxVertices && width <= kMaxFeatures) return;
  throw InputError(
      {name_}, fmt::format("it has {} rows of {} features; expected at most {} and {}, and at least one feature", rows,
                           width, kMaxVertices, kMaxFeatures));
}

std::int64_t FeatureSource::slice_rows() const {
  return std::max<std::int64_t>(1, std::min(rows_, kSliceValues / width_));
}

std::uint64_t FeatureSource::scan(const std::function<void(std::int64_t, Matrix)>& visit) {
  std::vector<float> values(slice_rows() * width_);
  std::uint64_t hash = 0;
  PhaseProgress progress("reading the features of " + name_, static_cast<double>(rows_));
  for (std::int64_t first = 0; first < rows_; first += slice_rows()) {
    const Matrix slice{values.data(), std::min(slice_rows(), rows_ - first), width_};
    read(first, slice);
    hash = hash_of(slice.values(), hash);
    visit(first, slice);
    progress.advance(static_cast<double>(slice.rows));
  }
  return hash;
}

std::uint64_t FeatureSource::scan_nonzeros(const std::function<void(std::int64_t, const Csr&)>& visit) {
  return scan([&](std::int64_t first, ConstMatrix slice) {
    Csr nonzeros;
    for (std::int64_t row = 0; row < slice.rows; ++row) {
      for (Index column = 0; column < slice.width; ++column) {
        if (slice.row(row)[column] == 0) continue;
        nonzeros.columns.push_back(column);
        nonzeros.weights.push_back(slice.row(row)[column]);
      }
      nonzeros.end_row();
    }
    visit(first, nonzeros);
  });
}

std::uint64_t CompressedFeatures::scan_nonzeros(const std::function<void(std::int64_t, const Csr&)>& visit) {
  std::uint64_t hash = 0;
  PhaseProgress progress("reading the features of " + name(), static_cast<double>(rows()));
  for (std::int64_t first = 0; first < rows(); first += slice_rows()) {
    const Csr slice = read_nonzeros(first, std::min(slice_rows(), rows() - first));
    hash = hash_of(slice.weights, hash_of(slice.columns, hash_of(slice.offsets, hash)));
    visit(first, slice);
    progress.advance(slice.rows());
  }
  return hash;
}

std::uint64_t CompressedFeatures::scan(const std::function<void(std::int64_t, Matrix)>& visit) {
  std::vector<float> values(slice_rows() * width());
  return scan_nonzeros([&](std::int64_t first, const Csr& nonzeros) {
    const Matrix slice{values.data(), nonzeros.rows(), width()};
    expand(nonzeros, slice);
    visit(first, slice);
  });
}

void CompressedFeatures::read(std::int64_t first, Matrix out) { expand(read_nonzeros(first, out.rows), out); }

FeatureSurvey survey_features(FeatureSource& source, bool normalized, std::optional<float> trained_shift) {
  FeatureInfo info{.rows = source.rows(), .width = source.width(), .normalized = normalized};
  std::vector<double> sizes(info.width);
  std::int64_t nonzeros = 0;
  float minimum = INFINITY;
  const auto see = [&](std::int64_t row, std::int64_t column, float value) {
    if (value == 0) return;
    if (!std::isfinite(value)) {
      throw InputError(
          {source.name()},
          fmt::format("the feature at row {}, column {} is {}; replace it with a finite float32 value{}", row, column,
                      std::isnan(value) ? "NaN" : "infinite",
                      std::isnan(value) && !source.is_sparse() ? ", or set dataset.encode=auto to fill it in" : ""));
    }
    minimum = std::min(minimum, value);
    sizes[column] += static_cast<double>(value) * value;
    ++nonzeros;
  };
  const auto see_all = [&](std::int64_t first, ConstMatrix slice) {
    for (std::int64_t row = 0; row < slice.rows; ++row) {
      for (std::int64_t column = 0; column < slice.width; ++column) see(first + row, column, slice.row(row)[column]);
    }
  };
  const auto see_nonzeros = [&](std::int64_t first, const Csr& slice) {
    for (Index row = 0; row < slice.rows(); ++row) {
      for (std::int64_t entry = slice.offsets[row]; entry < slice.offsets[row + 1]; ++entry)
        see(first + row, slice.columns[entry], slice.weights[entry]);
    }
  };
  info.hash = source.is_sparse() ? source.scan_nonzeros(see_nonzeros) : source.scan(see_all);

  for (double& size : sizes) size = std::sqrt(size / static_cast<double>(info.rows));
  if (nonzeros < info.rows * info.width) minimum = std::min(minimum, 0.0F);
  if (normalized) info.shift = trained_shift.value_or(minimum);
  if (info.shift == 0) info.density = static_cast<double>(nonzeros) / static_cast<double>(info.rows * info.width);
  return {info, std::move(sizes)};
}

void read_features(FeatureSource& source, const FeatureInfo& info, std::span<const GlobalId> vertices,
                   const FeatureSink& sink) {
  if (vertices.empty()) return;
  Index next = 0;
  const auto pick_rows = [&](std::int64_t first, Matrix slice) {
    const Index start = next;
    for (; next < count_of(vertices) && to_integer(vertices[next]) < first + slice.rows; ++next) {
      const float* from = slice.row(to_integer(vertices[next]) - first);
      const std::span to(slice.row(next - start), slice.width);
      if (from != to.data()) std::copy_n(from, slice.width, to.data());
      if (info.normalized) normalize(to, info.shift);
    }
    if (next > start) sink(start, slice.first(next - start));
  };

  if (source.rows() != info.rows || source.width() != info.width || source.scan(pick_rows) != info.hash) {
    throw InputError({source.name()},
                     "differs from the features that rank 0 read; give every host the same file, or rank 0 alone");
  }
}

}  // namespace graft
