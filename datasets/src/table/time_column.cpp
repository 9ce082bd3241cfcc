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

/// That of seconds since 1970, or of their thousandths, millionths or billionths, from about 1990 to 2050; or 0.
double unix_unit_of(double number) {
  constexpr std::array kUnits{1.0, 1e3, 1e6, 1e9};
  const auto* const unit =
      std::ranges::find_if(kUnits, [&](double one) { return number > 6e8 * one && number < 2.5e9 * one; });
  return unit == kUnits.end() ? 0 : *unit;
}

bool is_unix_time(const std::string& cell) { return unix_unit_of(parse_cell(cell).value_or(0)) > 0; }

bool is_compact_date(const std::string& cell) {
  return cell.size() == 8 && parse_integer(cell) && (cell.starts_with("19") || cell.starts_with("20")) &&
         parse_date(cell, true).value_or(CellDate{.month = 0}).days(DateOrder::automatic);
}

/// Also in a spelling that Graft cannot read, which is then refused, and not passed over.
bool looks_like_a_date(const std::string& cell) {
  static const std::regex with_clock(R"re(.*(\d[-/.]\d+[-/.]\d.*\d:\d\d|\d{4}.*\d:\d\d|\d:\d\d:\d\d.* \d{4}).*)re");
  constexpr std::size_t kLongest = 40;
  return parse_date(cell, false) || (cell.size() < kLongest && std::regex_match(cell, with_clock));
}

/// Such as `time` beside `date`, or `order_time` beside `order_date`.
std::optional<std::size_t> find_clock(const Table& table, std::size_t dates) {
  std::string name = table.header().empty() ? "" : lower_case(table.header()[dates]);
  const std::size_t word = name.find("date");
  if (word == std::string::npos) return {};
  const std::optional<std::size_t> clock = table.find(std::array{name.replace(word, 4, "time")});
  const auto is_clock = [](const std::string& cell) { return parse_date("2000-01-01 " + cell, false).has_value(); };
  return clock && table.share_of_cells(*clock, is_clock) == 1 ? clock : std::nullopt;
}

/// A name such as travel_time is of a duration.
bool names_a_moment(const std::string& name) {
  static const std::regex moment(
      R"re(t|ts|time|date|datetime|year|day|step|period|when|time.?step|created|.*timestamp.*|.*[ _.-](at|on|date|ts)|date[ _.-].*|(event|unix|created?|creation|start|order|click|review|unixreview).?(time|date))re");
  constexpr std::size_t kLongest = 100;
  return name.size() < kLongest && std::regex_match(lower_case(name), moment);
}

bool is_of_birth(const std::string& name) { return name.find("birth") != std::string::npos || name == "dob"; }

bool may_be_time(const Table& table, std::size_t column, RowKind rows) {
  const std::string name = table.header().empty() ? "time" : lower_case(table.header()[column]);
  const auto name_has = [&](const char* word) { return name.find(word) != std::string::npos; };
  if (rows == RowKind::things && is_of_birth(name)) return false;
  if (table.share_of_cells(column, looks_like_a_date) > 0.5) return true;
  if ((name_has("time") || name_has("date") || name_has("epoch") || names_a_moment(name)) &&
      (table.share_of_cells(column, is_unix_time) == 1 || table.share_of_cells(column, is_compact_date) == 1))
    return true;
  const auto has_digit = [](const std::string& cell) { return cell.find_first_of("0123456789") != std::string::npos; };
  return !table.header().empty() && table.share_of_cells(column, has_digit) > 0.5 &&
         (rows == RowKind::events ? names_a_moment(name) : name == "date" || name_has("timestamp"));
}

}  // namespace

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

std::vector<std::size_t> time_like_columns(const Table& table, std::span<const std::size_t> free, RowKind rows) {
  std::vector<std::size_t> found;
  std::ranges::copy_if(free, std::back_inserter(found),
                       [&](std::size_t column) { return may_be_time(table, column, rows); });
  for (const std::size_t column : std::vector(found)) std::erase(found, find_clock(table, column));
  return found;
}

bool is_time_of_events(const Table& table, std::size_t column) {
  return !table.header().empty() && names_a_moment(table.header()[column]) &&
         may_be_time(table, column, RowKind::things);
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
