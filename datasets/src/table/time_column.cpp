#include "datasets/src/table/time_column.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <regex>

#include "core/src/config/override_text.hpp"
#include "core/src/graph/history.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

/// Seconds since 1970, or their thousandths, millionths or billionths, from about 1990 to 2050.
bool is_unix_time(const std::string& cell) {
  const double number = parse_cell(cell).value_or(0);
  return std::ranges::any_of(std::array{1.0, 1e3, 1e6, 1e9},
                             [&](double unit) { return number > 6e8 * unit && number < 2.5e9 * unit; });
}

/// A name such as travel_time is of a duration.
bool names_a_moment(const std::string& name) {
  static const std::regex moment(
      R"re(t|ts|time|date|datetime|year|day|step|period|when|time.?step|created|.*timestamp.*|.*[ _.-](at|on|date|ts)|date[ _.-].*|(event|unix|created?|creation|start|order|click|review|unixreview).?(time|date))re");
  constexpr std::size_t kLongest = 100;
  return name.size() < kLongest && std::regex_match(lower_case(name), moment);
}

bool may_be_time(const Table& table, std::size_t column, RowKind rows) {
  const auto is_date = [](const std::string& cell) { return parse_date(cell, false).has_value(); };
  const bool has_dates = table.share_of_cells(column, is_date) > 0.5;
  const std::string name = table.header().empty() ? "time" : lower_case(table.header()[column]);
  const auto name_has = [&](const char* word) { return name.find(word) != std::string::npos; };
  const bool has_unix_times =
      (name_has("time") || name_has("date") || name_has("epoch")) && table.share_of_cells(column, is_unix_time) == 1;
  if (rows == RowKind::things) return has_unix_times || (has_dates && !name_has("birth") && name != "dob");

  // A spelling that Graft cannot read is then refused, and not passed over.
  const auto has_digit = [](const std::string& cell) { return cell.find_first_of("0123456789") != std::string::npos; };
  return has_dates || has_unix_times ||
         (!table.header().empty() && names_a_moment(name) && table.share_of_cells(column, has_digit) > 0.5);
}

}  // namespace

void TimeColumn::Cells::see(const Table& table, std::size_t column) {
  if (count++ > 0) return;
  first_line = table.line();
  first = table.cell(column);
}

void TimeColumn::add_row(const Table& table) {
  const std::string& cell = table.cell(column_);
  const std::optional<CellDate> date = parse_date(cell, false);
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
  if (dated > 0) forms.add(dates_.count > 0, column + " of " + table.path().filename().string(), {table.path()});
  if (dated < std::ssize(times_))
    spdlog::warn("{}: {} is empty in {} rows, so the labels of all times see those", table.path().string(), column,
                 std::ssize(times_) - dated);
  return std::move(times_);
}

std::vector<std::size_t> time_like_columns(const Table& table, std::span<const std::size_t> free, RowKind rows) {
  std::vector<std::size_t> found;
  std::ranges::copy_if(free, std::back_inserter(found),
                       [&](std::size_t column) { return may_be_time(table, column, rows); });
  return found;
}

std::optional<std::size_t> find_time_column(const Table& table, std::span<const std::size_t> free, RowKind rows,
                                            const std::string& key) {
  const std::vector<std::size_t> found = time_like_columns(table, free, rows);
  if (found.size() <= 1) return found.empty() ? std::nullopt : std::optional(found.front());
  std::vector<std::string> names(found.size());
  std::ranges::transform(found, names.begin(), [&](std::size_t column) { return table.column_key(column); });
  throw InputError({table.path()},
                   fmt::format("each of the columns {} may tell when a row came about; name the one that does, as in "
                               "{}, or set {}=none if the rows have no time",
                               quote_some(names), override_text(key, {names.front()}), key));
}

}  // namespace graft
