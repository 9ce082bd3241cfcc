#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/src/config/dataset_options.hpp"
#include "core/src/util/archive.hpp"

namespace graft {

/// What the column was like in the table that an encoding was fitted to. 1 stands for a share that is not known.
struct CellShares {
  double empty = 1;
  double other = 1;  // among the cells with a value: those without any of the encoding's categories

  /// They change no feature, so they tell no encodings apart.
  bool operator==(const CellShares& /*other*/) const { return true; }
};

/// How one column becomes features, with all that was fitted. A cell's features depend on this and the cell alone.
struct ColumnEncoding {
  std::string column;  // its name, or else its number
  Encoding kind = Encoding::ignore;
  std::string reason;  // for leaving it out
  double mean = 0;     // of the numbers, their logarithms or the dates' days
  double deviation = 1;
  bool marks_missing = false;       // a last feature is 1 for a cell without a value
  std::vector<std::string> values;  // of categories, sorted; all others share the feature after theirs
  std::string separator;            // between the categories of a cell
  std::int64_t length = 0;  // of a vector, the number of indices, or that of the buckets that words are hashed into
  bool has_time = false;
  DateOrder date_order = DateOrder::automatic;
  CellShares shares;

  bool has_length() const { return kind == Encoding::vector || kind == Encoding::text || kind == Encoding::indices; }
  std::int64_t width() const;
  std::vector<std::string> feature_names() const;
  /// For a person.
  std::string description() const;

  bool operator==(const ColumnEncoding&) const = default;
};

void fields(auto& archive, MaybeConst<ColumnEncoding> auto& self) {
  archive(self.column, self.kind, self.reason, self.mean, self.deviation, self.marks_missing, self.values,
          self.separator, self.length, self.has_time, self.date_order, self.shares.empty, self.shares.other);
}

/// The columns of one table, in the order of their features.
using Encodings = std::vector<ColumnEncoding>;

std::int64_t width_of(const Encodings& encodings);
std::vector<std::string> feature_names_of(const Encodings& encodings);

/// docs/files.md has the format. Reading throws JSON's exceptions, also for values that no fitting gives.
void to_json(nlohmann::json& json, const ColumnEncoding& encoding);
void from_json(const nlohmann::json& json, ColumnEncoding& encoding);

}  // namespace graft
