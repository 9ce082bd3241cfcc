#include "datasets/src/table/time_column.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "core/src/graph/history.hpp"
#include "core/src/util/text.hpp"

namespace graft {

double unix_unit_of(double number) {
  constexpr std::array kUnits{1.0, 1e3, 1e6, 1e9};
  const auto* const unit =
      std::ranges::find_if(kUnits, [&](double one) { return number > 6e8 * one && number < 2.5e9 * one; });
  return unit == kUnits.end() ? 0 : *unit;
}

bool is_compact_date(const std::string& cell) {
  return cell.size() == 8 && parse_integer(cell) && (cell.starts_with("19") || cell.starts_with("20")) &&
         parse_date(cell, true).value_or(CellDate{.month = 0}).days(DateOrder::automatic);
}

std::optional<std::size_t> find_clock(const Table& table, std::size_t dates) {
  std::string name = table.header().empty() ? "" : lower_case(table.header()[dates]);
  const std::size_t word = name.find("date");
  if (word == std::string::npos) return {};
  const std::optional<std::size_t> clock = table.find(std::array{name.replace(word, 4, "time")});
  const auto is_clock = [](const std::string& cell) { return parse_date("2000-01-01 " + cell, false).has_value(); };
  return clock && table.share_of_cells(*clock, is_clock) == 1 ? clock : std::nullopt;
}

TimeColumn::TimeColumn(const Table& table, std::size_t column, std::string remedy)
    : column_(column),
      remedy_(std::move(remedy)),
      has_compact_dates_(table.share_of_cells(column, is_compact_date) == 1),
      clock_(find_clock(table, column)) {}

void TimeColumn::Cells::see(const Table& table, std::size_t column) {
  if (count++ > 0) return;
  first_line = table.line();
  first = table.cell(column);
}

void TimeColumn::add_row(const Table& table) {
  const std::string& cell = table.cell(column_);
  std::optional<CellDate> date = parse_date(cell, has_compact_dates_);
  if (date && date->seconds == 0 && clock_)
    date->seconds = parse_date("2000-01-01 " + table.cell(*clock_), false).value_or(CellDate()).seconds;
  if (!date && remedy_.empty() && table.is_null(column_)) return times_.push_back(kUndated);
  (date ? dates_ : numbers_).see(table, column_);
  if (date && date->order_is_open) {
    open_.see(table, column_);
    open_dates_.emplace_back(times_.size(), *date);
    if (evident_order_ == DateOrder::automatic) evident_order_ = date->evident_order();
  }
  const DateOrder said = table.text_options().dates;
  const std::optional<double> value =
      date ? date->days(said == DateOrder::automatic ? evident_order_ : said) : parse_cell(cell);
  if (!value && dates_.count == 0 && numbers_.count == 1)
    table.reject(column_,
                 "Graft cannot read this as a time; write the column as numbers, or as dates such as 2020-04-23 or "
                 "2020-04-23 17:05:00+02:00" +
                     (remedy_.empty() ? "" : ", or " + remedy_));
  if (!value || !std::isfinite(*value))
    table.reject(column_,
                 "expected a number, or a date such as 2020-04-23 that is written as the others are; correct it, or " +
                     (remedy_.empty() ? "leave it empty for a row that was always there" : remedy_));
  times_.push_back(*value);
}

std::vector<double> TimeColumn::finish(const Table& table, TimeForms& forms) {
  const std::string column = table.column_text(column_);
  if (numbers_.count > 0 && dates_.count > 0)
    throw InputError({table.path(), numbers_.first_line},
                     fmt::format("{} has the number {}, and on line {} the date {}; write them all as dates (a "
                                 "spreadsheet saves a date as a number if its cell is not formatted as one)",
                                 column, quote(numbers_.first), dates_.first_line, quote(dates_.first)));
  if (!open_dates_.empty() && table.text_options().dates == DateOrder::automatic) {
    if (evident_order_ == DateOrder::automatic)
      throw InputError({table.path(), open_.first_line},
                       fmt::format("{} is {}; it may start with its day or its month; set dataset.text.dates to "
                                   "day_first or month_first",
                                   column, quote(open_.first)));
    for (const auto& [row, date] : open_dates_) times_[row] = date.days(evident_order_).value_or(times_[row]);
  }

  const std::int64_t dated = numbers_.count + dates_.count;
  const std::string owner = column + " of " + table.path().filename().string();
  if (dated > 0) forms.add(dates_.count > 0, owner, {table.path()});
  if (numbers_.count > 0) forms.add_unit(unix_unit_of(std::ranges::max(times_)), owner, {table.path()});
  if (dated < std::ssize(times_))
    spdlog::warn("{}: {} is empty in {} rows, so the labels of all times see those", table.path().string(), column,
                 std::ssize(times_) - dated);
  return std::move(times_);
}

}  // namespace graft
