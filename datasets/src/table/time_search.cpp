#include "datasets/src/table/time_search.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <array>
#include <regex>

#include "core/src/config/override_text.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/table/time_column.hpp"

namespace graft {
namespace {

bool is_unix_time(const std::string& cell) { return unix_unit_of(parse_cell(cell).value_or(0)) > 0; }

/// Also in a spelling that Graft cannot read, which is then refused, and not passed over.
bool looks_like_a_date(const std::string& cell) {
  static const std::regex with_clock(R"re(.*(\d[-/.]\d+[-/.]\d.*\d:\d\d|\d{4}.*\d:\d\d|\d:\d\d:\d\d.* \d{4}).*)re");
  constexpr std::size_t kLongest = 40;
  return parse_date(cell, false) || (cell.size() < kLongest && std::regex_match(cell, with_clock));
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
  constexpr std::array kWordsOfTime{"time", "date", "epoch", "unix", "utc", "created"};
  const std::string name = table.header().empty() ? "time" : lower_case(table.header()[column]);
  const auto name_has = [&](const char* word) { return name.find(word) != std::string::npos; };
  if (rows == RowKind::things && is_of_birth(name)) return false;
  if (table.share_of_cells(column, looks_like_a_date) > 0.5) return true;
  const bool names_an_event = name.ends_with("ed") || name == "sent" || name == "paid";
  if ((names_an_event || names_a_moment(name) || std::ranges::any_of(kWordsOfTime, name_has)) &&
      (table.share_of_cells(column, is_unix_time) == 1 || table.share_of_cells(column, is_compact_date) == 1))
    return true;
  const auto has_digit = [](const std::string& cell) { return cell.find_first_of("0123456789") != std::string::npos; };
  return !table.header().empty() && table.share_of_cells(column, has_digit) > 0.5 &&
         (rows == RowKind::events ? names_a_moment(name) : name == "date" || name_has("timestamp"));
}

}  // namespace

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
