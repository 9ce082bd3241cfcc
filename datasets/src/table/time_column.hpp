#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "datasets/src/data/times.hpp"
#include "datasets/src/table/cell_dates.hpp"
#include "datasets/src/table/table.hpp"

namespace graft {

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

/// What a table's rows are, which decides how sure a column must look to be taken for their time.
enum class RowKind : std::uint8_t {
  events,  // any date in the row is likely to be its own
  things,  // they have other dates too, such as of birth, and numbers with names such as year
};

/// The one among the `free` columns that tells when each row came about, if any does. Throws InputError if several may;
/// its remedy sets `key`.
std::optional<std::size_t> find_time_column(const Table& table, std::span<const std::size_t> free, RowKind rows,
                                            const std::string& key);
/// Whether both its name and its cells say that it has the time at which each row happened.
bool is_time_of_events(const Table& table, std::size_t column);
/// All that may be the time.
std::vector<std::size_t> time_like_columns(const Table& table, std::span<const std::size_t> free, RowKind rows);

}  // namespace graft
