#include "datasets/src/table/table.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "core/src/config/override_text.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/table/cell_ids.hpp"
#include "datasets/src/table/cell_lists.hpp"
#include "datasets/src/table/line_cells.hpp"

namespace graft {
namespace {

constexpr std::size_t kMaxLinesInCell = 200;
constexpr std::size_t kMaxBytesOfOpenCell = 1 << 20;
constexpr std::size_t kMaxIdBytes = 1024;

}  // namespace

std::string Table::key(std::span<const std::size_t> columns) {
  if (columns.size() == 1) return id(columns.front());
  std::string joined;
  for (const std::size_t column : columns) {
    for (const char letter : id(column)) joined.append(letter == '|' || letter == '\\' ? 1 : 0, '\\').push_back(letter);
    joined.push_back('|');
  }
  joined.pop_back();
  return joined;
}

Table::Format Table::format_for(Headers kind, const DatasetOptions& options, std::vector<std::string> names) {
  std::erase_if(names, [](const std::string& name) { return name.empty() || parse_integer(name); });
  for (std::string& name : names) name = lower_case(name);
  const TextOptions& text = options.text;
  const bool present = text.headers == Headers::all || text.headers == kind;
  return {.text = text,
          .header = text.headers == Headers::automatic ? kUnknown : (present ? kPresent : kAbsent),
          .names = {names.begin(), names.end()},
          .inherited = options.inherited};
}

Table::Table(const std::filesystem::path& path, Format format)
    : path_(path),
      is_typed_(is_parquet(path)),
      format_(std::move(format)),
      numbers_(path, is_typed_ ? DecimalMark::point : format_.text.decimal,
               is_typed_ || format_.inherited.contains("dataset.text.decimal")) {
  if (std::error_code absent; is_typed_ || (std::filesystem::is_directory(path, absent) && !parts_of(path).empty())) {
    open_parts();
  } else {
    open_text();
  }
  std::vector<std::string_view> cells;
  for (std::size_t column = 0; column < width_; ++column, cells.clear()) {
    for (const Row& row : ahead_ | std::views::drop(header_is_undecided() ? 1 : 0)) {
      if (column < row.cells.size()) cells.emplace_back(row.cells[column]);
    }
    has_codes_.push_back(has_two_letter_codes(cells));
  }
}

bool Table::read_line(Line& line) {
  if (lines_.empty()) {
    const bool more = file_->read_line(line.text);
    line.number = file_->lines();
    return more;
  }
  line = std::move(lines_.front());
  lines_.pop_front();
  return true;
}

bool Table::is_comment(const Line& line) const {
  if (!has_comment_mark(line.text) || format_.text.comments == Comments::none) return false;
  std::vector<std::string> cells;
  const bool like_a_row = format_.text.comments == Comments::automatic &&
                          split_cells(line.text, separator_, cells) == kWhole && cells.size() == width_ &&
                          count_filled(cells) > 1 && cells.front().size() > 1 &&
                          std::string_view(" #%").find(cells.front()[1]) == std::string_view::npos;
  if (!like_a_row) return true;
  throw InputError({path(), line.number}, fmt::format("{} may be a comment or a row; set dataset.text.comments to skip "
                                                      "if such lines are comments, or to none if they are rows",
                                                      quote(line.text)));
}

bool Table::read_row(Row& row) {
  if (parts_) {
    row.line = ++line_.number;
    return parts_->next(row.cells);
  }

  while (read_line(line_)) {
    if (is_comment(line_)) continue;
    row.line = line_.number;
    Parsed parsed = split_cells(line_.text, separator_, row.cells);
    Line more;
    for (std::size_t lines = 1;
         parsed == kOpenQuote && lines < kMaxLinesInCell && line_.text.size() < kMaxBytesOfOpenCell && read_line(more);
         ++lines)
      parsed = split_cells(line_.text.append("\n").append(more.text), separator_, row.cells);
    if (parsed != kWhole) {
      throw InputError({path(), row.line},
                       fmt::format("the quote that opens column {} is not closed at the cell's end; "
                                   "close it, and write quotes inside a cell twice",
                                   row.cells.size()));
    }
    if (row.cells.size() == kMaxCells)
      throw InputError({path(), row.line},
                       "the row has over a million cells; give each row a line, or save the features as .npy");
    if (used_width(row.cells) > 0) return true;
  }
  return false;
}

bool Table::next() { return (!is_in_added_ && next_own()) || (added_ && next_added()); }

bool Table::next_own() {
  do {  // files that were joined repeat their header
    if (!ahead_.empty()) {
      row_ = std::move(ahead_.front());
      ahead_.pop_front();
    } else if (!read_row(row_)) {
      numbers_.finish(usual_mark());
      return false;
    }
  } while (!parts_ && row_.cells == header_.cells);
  if (row_.cells.size() >= width_ && used_width(row_.cells) <= width_) return true;
  throw InputError(where(),
                   fmt::format("the row has {} cells ({}) where {} has {}; give each row the same columns, and "
                               "put quotes round text that holds the separator",
                               row_.cells.size(), quote_some(row_.cells),
                               header_.cells.empty() ? "the rest of the table" : "the header", width_));
}

double Table::share_of_cells(std::size_t column, const std::function<bool(const std::string&)>& holds) const {
  double filled = 0;
  double holding = 0;
  for (const Table::Row& row : sample()) {
    if (column >= row.cells.size() || marks_no_value(row.cells[column])) continue;
    ++filled;
    holding += holds(row.cells[column]) ? 1 : 0;
  }
  return filled == 0 ? 0 : holding / filled;
}

std::int64_t Table::vector_length(std::size_t column) const {
  std::vector<std::string_view> cells;
  for (const Row& row : ahead_) {
    if (column < row.cells.size() && !marks_no_value(row.cells[column])) cells.emplace_back(row.cells[column]);
  }
  return common_vector_length(cells);
}

std::vector<std::size_t> Table::columns_besides(std::initializer_list<std::vector<std::string>> lists) const {
  std::vector<std::size_t> columns(width());
  std::iota(columns.begin(), columns.end(), 0);
  for (const std::vector<std::string>& names : lists) {
    for (const std::string& name : names) std::erase(columns, resolve(name));
  }
  return columns;
}

void Table::require_readable(std::size_t column) const {
  require_in_added(column);
  if (!parts_ || parts_->columns()[column].is_readable) return;
  throw InputError({path_}, fmt::format("{} has the type {}, and Graft reads numbers, text, dates, times and lists of "
                                        "those; flatten it, or leave it out with {}",
                                        column_text(column), parts_->columns()[column].type,
                                        override_text("dataset.columns.ignore", {column_key(column)})));
}

TextOptions Table::text_options() const {
  TextOptions text = format_.text;
  if (is_typed_) text.decimal = DecimalMark::automatic;
  return text;
}

bool Table::is_row_index(std::size_t column) const {
  return column < header_.cells.size() &&
         (header_.cells[column].empty() || header_.cells[column].starts_with("Unnamed: ") ||
          header_.cells[column].starts_with("__index_level_"));
}

bool Table::is_index(std::size_t column) const {
  return is_row_index(column) || (parts_ && column < width_ && parts_->columns()[column].is_index);
}

std::optional<std::size_t> Table::find(std::span<const std::string> names) const {
  for (const std::string& name : names) {
    std::vector<std::size_t> found;
    for (auto [entry, end] = columns_by_name_.equal_range(lower_case(name)); entry != end; ++entry)
      found.push_back(entry->second);
    const auto differs = [&](std::size_t column) { return header_.cells[column] != name; };
    if (!std::ranges::all_of(found, differs)) std::erase_if(found, differs);
    if (found.size() > 1)
      throw InputError({path(), header_.line}, fmt::format("two columns are named {}; rename one", quote(name)));
    if (!found.empty()) return found.front();
  }
  return {};
}

std::optional<std::size_t> Table::resolve(const std::string& name) const {
  if (name.empty()) return {};  // as a key that is not set, and not a column without a name
  if (const auto found = find({&name, 1})) return found;
  const auto columns = static_cast<std::int64_t>(width_);
  const std::int64_t number = parse_integer(name).value_or(0);
  if (number == 0 || number < -columns || number > columns) return {};
  return number > 0 ? number - 1 : columns + number;
}

std::size_t Table::require(const std::string& name, const std::string& key) const {
  if (const auto found = resolve(name)) return *found;
  throw InputError(
      {path(), header_.line},
      fmt::format("there is no column {} for {}; {}", quote(name), key,
                  header_.cells.empty() ? fmt::format("the table has no header, so give a number from 1 to {}", width_)
                                        : "the header has " + quote_some(header_.cells)));
}

std::string Table::column_text(std::size_t column) const {
  return fmt::format("column {}{}", column + 1,
                     column < header_.cells.size() ? " (" + quote(header_.cells[column]) + ")" : "");
}

std::string Table::column_key(std::size_t column) const {
  if (column >= header_.cells.size() || header_.cells[column].empty()) return std::to_string(column + 1);
  const std::string& name = header_.cells[column];
  const auto [first, end] = columns_by_name_.equal_range(lower_case(name));
  const bool is_shared = std::any_of(
      first, end, [&](const auto& other) { return other.second != column && header_.cells[other.second] == name; });
  return is_shared ? std::to_string(column + 1) : name;
}

bool Table::is_null(std::size_t column) const {
  const std::string& text = cell(column);
  if (format_.text.spelling == Spelling::exact) return text.empty();
  return spells_null(text) && (text != "NA" || column >= has_codes_.size() || !has_codes_[column]);
}

const std::string& Table::id(std::size_t column) {
  if (cell(column).empty() || cell(column).size() > kMaxIdBytes)
    reject(column,
           fmt::format("expected a vertex id of 1 to {} bytes, so remove a row of units or totals", kMaxIdBytes));
  if (format_.text.spelling == Spelling::exact) return cell(column);
  if (is_null(column) && is_surely_null(cell(column)))
    reject(column,
           "that means no value, and a vertex needs an id; remove the row, or set dataset.text.spelling=exact if it is "
           "the id");
  mend_whole_number(row_.cells[column]);
  return cell(column);
}

double Table::exact_number(std::size_t column, std::string_view remedy) {
  const auto value = try_number(column);
  if (value && std::abs(*value) <= std::numeric_limits<float>::max()) return *value;
  if (const auto truth = parse_truth(cell(column))) return *truth;
  reject(column, fmt::format("expected a finite number, without units or thousands separators; {}", remedy));
}

void Table::reject(std::size_t column, std::string_view expected) const {
  throw InputError(where(), fmt::format("{} is {}; {}", column_text(column),
                                        cell(column).empty() ? "empty" : quote(cell(column)), expected));
}

ColumnOptions columns_for(const Table& table, const DatasetOptions& options) {
  ColumnOptions columns = options.columns;
  const auto is_missing = [&](const std::string& name) {
    return !name.empty() && name != "none" && !table.resolve(name);
  };
  const auto is_inherited = [&](const char* key) {
    return options.inherited.contains(std::string("dataset.columns.") + key);
  };

  for (const auto& [key, name] : {std::pair("id", &columns.id),
                                  {"split", &columns.split},
                                  {"source", &columns.source},
                                  {"target", &columns.target},
                                  {"weight", &columns.weight},
                                  {"time", &columns.time},
                                  {"relation", &columns.relation}}) {
    if (is_inherited(key) && is_missing(*name)) name->clear();
  }

  for (const auto& [key, names] : {std::pair("label", &columns.label), {"features", &columns.features}}) {
    if (is_inherited(key) && std::ranges::any_of(*names, is_missing)) names->clear();
  }
  std::erase_if(columns.ignore, [&](const std::string& name) {
    return !table.resolve(name) && (is_inherited("ignore") || !parse_integer(name));
  });
  return columns;
}

}  // namespace graft
