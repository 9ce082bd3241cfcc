#pragma once

#include <cmath>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "core/src/io/array_file.hpp"
#include "datasets/src/data/joined_tables.hpp"

/// Warnings of features that are valid, and will not do what the user expects.
namespace graft {

/// Finds the columns in which float32 merges values that differ.
class RoundingWatch {
 public:
  explicit RoundingWatch(std::int64_t width) : columns_(width) {}

  float round(std::size_t column, double value) {
    const auto rounded = static_cast<float>(value);
    Column& seen = columns_[column];
    seen.least = std::min(seen.least, value);
    seen.most = std::max(seen.most, value);
    if (std::abs(value - rounded) > std::abs(seen.worst - static_cast<float>(seen.worst))) seen.worst = value;
    return rounded;
  }

  /// Without `names`, the columns are numbered from 0.
  void warn(const std::string& origin, std::span<const std::string> names) const;

 private:
  struct Column {
    double least = std::numeric_limits<double>::infinity();
    double most = -std::numeric_limits<double>::infinity();
    double worst = 0;  // the value that rounding moves most
  };

  std::vector<Column> columns_;
};

/// The same for an array of features, if its type holds more than float32 does.
void warn_of_rounding(ArrayFile file, std::span<const std::string> names);

/// Warns of columns so large that the first steps of training diverge, or drown the others. `sizes` has each one's root
/// mean square.
void warn_of_scale(const FeatureColumns& features, std::span<const double> sizes, const DatasetOptions& options);

}  // namespace graft
