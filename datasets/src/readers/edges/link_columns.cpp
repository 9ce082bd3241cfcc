#include "datasets/src/readers/edges/link_columns.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <regex>

#include "core/src/config/override_text.hpp"
#include "core/src/io/yaml_fields.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/readers/vertex_columns.hpp"
#include "datasets/src/table/cell_numbers.hpp"

namespace graft {
namespace {

/// The share of the column's filled cells, in the table's sample, for which `holds` is true.
double share_of_cells(const Table& table, std::size_t column, const auto& holds) {
  double filled = 0;
  double holding = 0;
  for (const Table::Row& row : table.sample()) {
    if (column >= row.cells.size() || marks_no_value(row.cells[column])) continue;
    ++filled;
    holding += holds(row.cells[column]) ? 1 : 0;
  }
  return filled == 0 ? 0 : holding / filled;
}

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

/// 1 for a link, and 0 or -1 for none.
std::optional<bool> parse_link_label(const std::string& cell) {
  const std::string word = lower_case(cell.substr(0, 4));
  if (word == "yes" || word == "no") return word == "yes";
  const std::optional<double> number = parse_cell(cell) ? parse_cell(cell) : parse_truth(cell);
  return number == 1 || number == 0 || number == -1 ? std::optional(number == 1) : std::nullopt;
}

std::optional<std::size_t> find_time_column(const Table& table, std::span<const std::size_t> free,
                                            const std::string& key) {
  std::vector<std::string> found;
  for (const std::size_t column : free) {
    const bool has_dates = share_of_cells(table, column, [](const std::string& cell) {
                             return parse_date(cell, false).has_value();
                           }) > 0.5;
    const std::string name = table.header().empty() ? "time" : lower_case(table.header()[column]);
    const bool has_unix_times = (name.find("time") != std::string::npos || name.find("date") != std::string::npos ||
                                 name.find("epoch") != std::string::npos) &&
                                share_of_cells(table, column, is_unix_time) == 1;
    // A spelling that Graft cannot read is then refused, and not passed over.
    const auto has_digit = [](const std::string& cell) {
      return cell.find_first_of("0123456789") != std::string::npos;
    };
    const bool has_moments = has_unix_times || (!table.header().empty() && names_a_moment(name) &&
                                                share_of_cells(table, column, has_digit) > 0.5);
    if (has_dates || has_moments) found.push_back(table.column_key(column));
  }
  if (found.size() <= 1) return found.empty() ? std::nullopt : table.resolve(found.front());
  throw InputError({table.path()},
                   fmt::format("each of the columns {} may tell when an edge came about; name the one to split by, as "
                               "in {}, or set dataset.columns.time=none to split at random",
                               quote_some(found), override_text(key, {found.front()})));
}

}  // namespace

void LinkColumns::find_named(const Table& table, const std::string& prefix, const std::string& split_name,
                             const std::string& time_name, const ReadRequest& request) {
  const auto named = [&](const std::string& name, const std::string& key) -> std::optional<std::size_t> {
    request.log->use({key});
    if (name.empty() || name == "none" || (request.required == Requires::features && !table.resolve(name))) return {};
    return table.require(name, "dataset." + key);
  };
  split = named(split_name, prefix + ".split");
  time = named(time_name, prefix + ".time");
}

void LinkColumns::find_time(const Table& table, std::span<const std::size_t> free, const std::string& prefix,
                            const std::string& effect) {
  const std::string key = "dataset." + prefix + ".time";
  time = find_time_column(table, free, key);
  if (time) found_time_ = {key, yaml_text(table.column_key(*time)), effect + table.column_text(*time)};
}

void LinkColumns::find_label(const Table& table, std::span<const std::size_t> free, const ColumnOptions& given) {
  if (given.label == std::vector<std::string>{"none"}) return;
  std::optional<std::size_t> found = given.label.size() == 1 ? table.resolve(given.label.front()) : std::nullopt;
  if (!found) found = table.find(std::vector<std::string>{"label", "edge_label"});
  const auto is_label = [](const std::string& cell) { return parse_link_label(cell).has_value(); };
  if (!found && table.header().empty() && !free.empty() && share_of_cells(table, free.front(), is_label) == 1)
    found = free.front();
  if (found && std::ranges::count(free, *found) > 0) label = found;
}

void LinkColumns::TimeForm::see(const Table& table, std::size_t column) {
  if (count++ > 0) return;
  first_line = table.line();
  first_cell = table.cell(column);
}

void LinkColumns::add_time(const Table& table, std::size_t column) {
  const std::optional<CellDate> date = parse_date(table.cell(column), false);
  (date ? dates_ : numbers_).see(table, column);
  if (date && date->order_is_open) {
    open_.see(table, column);
    open_dates_.emplace_back(times_.size(), *date);
    if (evident_order_ == DateOrder::automatic) evident_order_ = date->evident_order();
  }
  const DateOrder said = table.text_options().dates;
  const std::optional<double> value =
      date ? date->days(said == DateOrder::automatic ? evident_order_ : said) : parse_cell(table.cell(column));
  if (!value || !std::isfinite(*value))
    table.reject(column,
                 "expected a number, or a date such as 2020-04-23 that is written as the others are; correct it, or "
                 "set dataset.columns.time=none to split at random");
  times_.push_back(*value);
}

bool LinkColumns::says_no_link(const Table& table, std::size_t column) {
  if (const std::optional<bool> is_link = parse_link_label(table.cell(column))) return !*is_link;
  if (!table.header().empty())
    table.reject(column, fmt::format("expected 1 for a link and 0 for none, since Graft does not predict other labels "
                                     "of edges; set {} if these are relations, or {} to take each row for a link",
                                     override_text("dataset.columns.relation", {table.column_key(column)}),
                                     override_text("dataset.columns.ignore", {table.column_key(column)})));
  label.reset();  // its first cells only looked like labels
  is_labelled_no_link_.assign(is_labelled_no_link_.size(), false);
  return false;
}

void LinkColumns::add_row(const Table& table, float weight) {
  if (time) add_time(table, *time);
  const bool is_no_link = label && table.source_has(*label) && says_no_link(table, *label);
  is_labelled_no_link_.push_back(is_no_link);
  weighs_nothing_.push_back(weight == 0);
  if (!split) return;
  const std::optional<SplitBits> bits = parse_split(table.cell(*split));
  if (!bits) table.reject(*split, "expected train, val or test, or nothing for an edge that only carries messages");
  splits_.push_back(*bits);
}

void LinkColumns::settle_times(const Table& table, std::size_t column) {
  if (numbers_.count > 0 && dates_.count > 0)
    throw InputError({table.path(), numbers_.first_line},
                     fmt::format("{} has the number {}, and on line {} the date {}; write them all as dates (a "
                                 "spreadsheet saves a date as a number if its cell is not formatted as one)",
                                 table.column_text(column), quote(numbers_.first_cell), dates_.first_line,
                                 quote(dates_.first_cell)));
  if (open_dates_.empty() || table.text_options().dates != DateOrder::automatic) return;
  if (evident_order_ == DateOrder::automatic)
    throw InputError(
        {table.path(), open_.first_line},
        fmt::format(
            "{} is {}; it may start with its day or its month; set dataset.text.dates to day_first or month_first",
            table.column_text(column), quote(open_.first_cell)));
  for (const auto& [row, date] : open_dates_) times_[row] = date.days(evident_order_).value_or(times_[row]);
}

void LinkColumns::finish(const Table& table, EdgeList& edges, RawLinks& links, ReadingLog& log) {
  links.has_named_times = time && !found_time_;
  if (found_time_) links.found_times.push_back(*found_time_);
  if (time) settle_times(table, *time);
  links.times = std::move(times_);
  links.splits = std::move(splits_);

  const auto is_no_link = std::make_shared<std::vector<bool>>(is_labelled_no_link_);
  const std::string name = table.path().filename();
  if (label && std::ranges::count(*is_no_link, true) > 0)
    log.choose({"dataset.columns.label", "",
                fmt::format("the rows of {} that {} marks as no link are negatives", name, table.column_text(*label))});
  if (std::ranges::count(weighs_nothing_, true) > 0)
    log.choose({"dataset.edge_weights", "", fmt::format("the rows of {} with the weight 0 are negatives", name)});
  for (std::size_t row = 0; row < is_no_link->size(); ++row)
    (*is_no_link)[row] = is_labelled_no_link_[row] || weighs_nothing_[row];
  if (std::ranges::count(*is_no_link, true) == 0) return;
  links.non_edges = filtered(edges, [is_no_link](const Edge& edge) { return (*is_no_link)[edge.row]; });
  edges = filtered(std::move(edges), [is_no_link](const Edge& edge) { return !(*is_no_link)[edge.row]; });
}

}  // namespace graft
