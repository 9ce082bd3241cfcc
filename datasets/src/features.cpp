#include <graft/datasets/features.hpp>

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include <graft/core/error.hpp>
#include <graft/core/hash.hpp>

#include "array_store.hpp"

namespace graft {
namespace {

constexpr std::int64_t kSliceValues = 4 << 20;
constexpr std::int64_t kMaxFeatures = 1 << 22;

class FeatureFile {
 public:
  explicit FeatureFile(const DatasetOptions& options) : file_(ArrayStore(options.path).open("x")) {
    const auto& shape = file_.shape();
    if (shape.empty() || shape.size() > 2 || file_.size() == 0) {
      throw InputError({name()}, fmt::format("the shape is {}; expected (vertices, features), neither of them 0",
                                             file_.shape_text()));
    }
    if (rows() > kMaxVertices || width() > kMaxFeatures) {
      throw InputError({name()}, fmt::format("the shape is {}; the limit is {} vertices and {} features",
                                             file_.shape_text(), kMaxVertices, kMaxFeatures));
    }
  }

  const std::string& name() const { return file_.name(); }
  std::int64_t rows() const { return file_.shape().front(); }
  std::int64_t width() const { return file_.size() / rows(); }

  /// Calls `visit(first row, slice)` over the whole file, and returns the hash of its values.
  std::uint64_t scan(const auto& visit) {
    const std::int64_t slice_rows = std::min(rows(), kSliceValues / width());
    std::vector<float> values(slice_rows * width());
    std::uint64_t hash = 0;
    for (std::int64_t first = 0; first < rows(); first += slice_rows) {
      const Matrix slice{values.data(), std::min(slice_rows, rows() - first), width()};
      file_.read_rows(first, slice.values());
      hash = hash_of(slice.values(), hash);
      visit(first, slice);
    }
    return hash;
  }

 private:
  ArrayFile file_;
};

/// PyG's NormalizeFeatures: shift the least value of all to 0, then divide each row by its sum if that is above 1.
void normalize(std::span<float> row, float minimum) {
  for (float& value : row) value -= minimum;
  const auto sum = static_cast<float>(std::max(1.0, std::accumulate(row.begin(), row.end(), 0.0)));
  for (float& value : row) value /= sum;
}

}  // namespace

FeatureInfo survey_features(const DatasetOptions& options) {
  FeatureFile file(options);
  FeatureInfo info{.rows = file.rows(), .width = file.width(), .minimum = INFINITY};
  std::int64_t nonzeros = 0;
  info.hash = file.scan([&](std::int64_t first, ConstMatrix slice) {
    for (const float& value : slice.values()) {
      if (!std::isfinite(value)) {
        const std::int64_t at = &value - slice.data;
        throw InputError(
            {file.name()},
            fmt::format("the feature at row {}, column {} is {}; replace it with a finite float32 value",
                        first + (at / slice.width), at % slice.width, std::isnan(value) ? "NaN" : "infinite"));
      }
      info.minimum = std::min(info.minimum, value);
      nonzeros += value != 0 ? 1 : 0;
    }
  });
  if (!options.normalize_features || info.minimum == 0) {
    info.density = static_cast<double>(nonzeros) / static_cast<double>(info.rows * info.width);
  }
  return info;
}

bool features_are_here(const DatasetOptions& options) {
  try {
    return ArrayStore(options.path).has("x");
  } catch (const InputError&) {
    return false;
  }
}

void read_features(const DatasetOptions& options, const FeatureInfo& info, std::span<const GlobalId> vertices,
                   const FeatureSink& sink) {
  if (vertices.empty()) return;
  FeatureFile file(options);
  Index next = 0;
  const auto pick_rows = [&](std::int64_t first, Matrix slice) {
    const Index start = next;
    for (; next < count_of(vertices) && to_integer(vertices[next]) < first + slice.rows; ++next) {
      const float* from = slice.row(to_integer(vertices[next]) - first);
      const std::span to(slice.row(next - start), slice.width);
      if (from != to.data()) std::copy_n(from, slice.width, to.data());
      if (options.normalize_features) normalize(to, info.minimum);
    }
    if (next > start) sink(start, slice.first(next - start));
  };
  if (file.rows() != info.rows || file.width() != info.width || file.scan(pick_rows) != info.hash) {
    throw InputError({file.name()},
                     "differs from the features that rank 0 read; give every host the same file, or rank 0 alone");
  }
}

}  // namespace graft
