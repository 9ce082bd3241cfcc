#pragma once

#include <algorithm>

#include "core/src/util/text.hpp"
#include "datasets/src/table/table_writer.hpp"

namespace graft {

/// Ids and class names that are all whole numbers are written as such, so that they join with the user's.
class NameColumn {
 public:
  /// Without `names`, they count from 0.
  explicit NameColumn(std::span<const std::string> names)
      : names_(names), are_numbers_(std::ranges::all_of(names, [](const std::string& name) {
          return name == std::to_string(parse_integer(name).value_or(0));
        })) {}

  OutputColumn column(std::string title) const {
    return {std::move(title), are_numbers_ ? OutputColumn::kInteger : OutputColumn::kText};
  }

  OutputCell operator()(std::int64_t index) const {
    if (names_.empty()) return index;
    return are_numbers_ ? OutputCell(parse_integer(names_[index]).value_or(0)) : OutputCell(names_[index]);
  }

 private:
  std::span<const std::string> names_;
  bool are_numbers_;
};

}  // namespace graft
