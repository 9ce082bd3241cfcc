#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "core/src/config/dataset_options.hpp"

namespace graft {

/// A number with either decimal mark.
std::optional<double> parse_cell(std::string_view cell);

/// 1 for true and 0 for false, in any letter case.
std::optional<double> parse_truth(std::string_view cell);

/// A number with a currency or a percent sign, or with thousands separators that leave no doubt.
struct Amount {
  std::string number;  // without those
  std::string_view unit;
};
std::optional<Amount> parse_amount(std::string_view cell);
/// The seconds of a time of day or a duration: 15:03, 15:03:24, or 1:27.452, which starts with its minutes.
std::optional<double> parse_clock(std::string_view cell);
/// Any of the above.
std::optional<double> parse_quantity(std::string_view cell);
/// Whether a cell is meant as a number, as "1,234.5", "12 %" and "$3" are, and dates are not.
bool is_like_a_number(std::string_view cell);

/// Whether a cell says that there is no number.
bool marks_no_value(std::string_view cell);

/// Reads the numbers of one table, and makes sure that their decimal mark is one and beyond doubt.
class CellNumbers {
 public:
  /// A `decimal` that `only_settles_doubt` does not exclude the other mark.
  CellNumbers(std::filesystem::path path, DecimalMark decimal, bool only_settles_doubt);

  /// Empty if the cell is no number.
  std::optional<double> read(std::string_view cell, std::int64_t line);
  /// Throws if all marks seen could group thousands, and are not the `usual` decimal mark for such a table.
  void finish(char usual) const;

 private:
  std::filesystem::path path_;
  char mark_ = 0;
  char trusted_ = 0;
  std::string example_;  // the first cell with a mark; empty if the user has named the mark
  std::int64_t example_line_ = 0;
  bool certain_ = false;
};

}  // namespace graft
