#pragma once

#include <cmath>

#include "datasets/src/readers/vertex_columns.hpp"
#include "datasets/src/table/cell_dates.hpp"

namespace graft {

/// The columns that tell a link task's split.
class SplitColumns {
 public:
  SplitColumns(const Table& table, const DatasetOptions& options) : dates_(options.text.dates) {
    const ColumnOptions given = columns_for(table, options);
    if (given.split != "none")
      split_ = given.split.empty() ? table.resolve("split") : table.require(given.split, "dataset.columns.split");
    if (!given.time.empty() && (table.resolve(given.time) || !options.inherited.contains("dataset.columns.time")))
      time_ = table.require(given.time, "dataset.columns.time");
  }

  bool uses(std::size_t column) const { return column == split_ || column == time_; }

  void add_row(const Table& table, RawLinks& links) const {
    if (time_) links.times.push_back(time_in(table, *time_));
    if (!split_) return;
    const std::optional<SplitBits> split = parse_split(table.cell(*split_));
    if (!split) table.reject(*split_, "expected train, val or test, or nothing for an edge that only carries messages");
    links.splits.push_back(*split);
  }

 private:
  double time_in(const Table& table, std::size_t column) const {
    const std::optional<CellDate> date = parse_date(table.cell(column), false);
    if (date && date->order_is_open && dates_ == DateOrder::automatic)
      table.reject(column,
                   "it may start with its day or its month; set dataset.text.dates to day_first or month_first");
    const std::optional<double> time = date ? date->days(dates_) : parse_cell(table.cell(column));
    if (!time || !std::isfinite(*time)) table.reject(column, "expected a number, or a date such as 2020-04-23");
    return *time;
  }

  DateOrder dates_;
  std::optional<std::size_t> split_;
  std::optional<std::size_t> time_;
};

}  // namespace graft
