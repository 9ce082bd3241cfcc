#include "datasets/src/encode/feature_checks.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/src/config/override_text.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/data/array_store.hpp"

namespace graft {
namespace {

std::string feature_name(std::span<const std::string> names, std::size_t column) {
  return column < names.size() ? names[column] : std::to_string(column);
}

}  // namespace

void RoundingWatch::warn(const std::string& origin, std::span<const std::string> names) const {
  constexpr double kToleratedShare = 1e-3;  // of a column's range
  constexpr double kDoubleNoise = 1e-12;
  std::vector<std::string> merged;
  double example = 0;
  for (std::size_t index = 0; const Column& column : columns_) {
    const double range = column.most - column.least;
    const double error = std::abs(column.worst - static_cast<float>(column.worst));
    const bool is_whole = column.worst == std::trunc(column.worst);
    if (std::isfinite(error) && range > kDoubleNoise * std::abs(column.most) &&
        error > (is_whole ? 0 : kToleratedShare * range)) {
      if (merged.empty()) example = column.worst;
      merged.push_back(feature_name(names, index));
    }
    ++index;
  }

  if (merged.empty()) return;
  spdlog::warn(
      "{}: float32 keeps 7 digits, so it cannot tell close values apart in the columns {}, where {} becomes {}; "
      "subtract a typical value from such a column, or leave it out if it holds ids. In a table, dataset.encode=auto "
      "does either",
      origin, quote_some(merged), example, static_cast<double>(static_cast<float>(example)));
}

void warn_of_rounding(ArrayFile file, std::span<const std::string> names) {
  const ElementType type = file.type();
  const std::vector<std::int64_t>& shape = file.shape();
  if (type.is_text() || type.bytes < (type.kind == 'f' ? 8 : 4) || shape.empty() || file.size() == 0) return;
  const std::int64_t rows = shape.front();
  const std::int64_t width = file.size() / rows;
  if (width > kMaxFeatures) return;
  RoundingWatch watch(width);
  std::int64_t column = 0;
  for_each_value(file, [&](std::int64_t at, double value) {
    watch.round(file.column_major() ? at / rows : column, value);
    column = column + 1 == width ? 0 : column + 1;
  });
  watch.warn(file.name(), names);
}

void warn_of_scale(const FeatureColumns& features, std::span<const double> sizes, const DatasetOptions& options) {
  constexpr double kAlwaysTooLarge = 1000;
  constexpr double kTooLargeBesideOthers = 100;  // and so many times the median column
  std::vector<double> used;
  std::ranges::copy_if(sizes, std::back_inserter(used), [](double size) { return size > 0; });
  if (used.empty()) return;
  const auto median = used.begin() + ((std::ssize(used) - 1) / 2);
  std::ranges::nth_element(used, median);
  double limit = kTooLargeBesideOthers * std::max(1.0, *median);
  // Dividing each row by its sum makes all of them small, and leaves the large columns to drown the others.
  if (!options.normalize_features) limit = std::min(limit, kAlwaysTooLarge);

  std::vector<std::string> large;
  for (std::size_t column = 0; column < sizes.size(); ++column) {
    if (sizes[column] > limit)
      large.push_back(feature_name(features.keys.empty() ? features.names : features.keys, column));
  }

  if (large.empty()) return;
  constexpr std::size_t kMostListed = 12;
  const bool may_be_ignored =
      !features.keys.empty() && options.columns.features.empty() && large.size() < std::min(sizes.size(), kMostListed);
  std::vector<std::string> ignored = options.columns.ignore;
  ignored.insert(ignored.end(), large.begin(), large.end());
  spdlog::warn(
      "{}: the columns {} have typical values as large as {:.3g}, and training needs them near 1; set "
      "dataset.encode{}{}",
      features.values->name(), quote_some(large), std::ranges::max(sizes),
      options.encode.scope == EncodeScope::all ? ".COLUMN=standard to scale them" : "=auto to scale them",
      may_be_ignored ? ", or leave them out with " + override_text("dataset.columns.ignore", ignored) : "");
}

}  // namespace graft
