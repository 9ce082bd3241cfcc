#pragma once

#include <optional>
#include <string>
#include <vector>

#include "datasets/src/data/times.hpp"
#include "datasets/src/table/cell_dates.hpp"
#include "datasets/src/table/table.hpp"

namespace graft {

/// That of seconds since 1970, or of their thousandths, millionths or billionths, from about 1990 to 2050; or 0.
double unix_unit_of(double number);
/// Such as 20200423.
bool is_compact_date(const std::string& cell);
/// The column with the times of day for that of the `dates`: `time` for `date`, or `order_time` for `order_date`.
std::optional<std::size_t> find_clock(const Table& table, std::size_t dates);

/// Reads a column of times, row by row.
class TimeColumn {
 public:
  /// Without a `remedy`, an empty cell is kUndated. With one, it is an error, like any other cell that is no time.
  TimeColumn(const Table& table, std::size_t column, std::string remedy);

  std::size_t column() const { return column_; }
  void add_row(const Table& table);
  std::vector<double> finish(const Table& table, TimeForms& forms);

 private:
  /// The cells of one form.
  struct Cells {
    std::int64_t count = 0;
    std::int64_t first_line = 0;
    std::string first;

    void see(const Table& table, std::size_t column);
  };

  std::size_t column_;
  std::string remedy_;
  bool has_compact_dates_;            // such as 20200423
  std::optional<std::size_t> clock_;  // a column with the dates' times of day
  std::vector<double> times_;
  std::vector<std::pair<std::size_t, CellDate>> open_dates_;  // by row; they may start with the day or the month
  DateOrder evident_order_ = DateOrder::automatic;
  Cells numbers_;
  Cells dates_;
  Cells open_;
};

}  // namespace graft
