#include "datasets/src/table/table.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "core/src/config/override_text.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/table/cell_lists.hpp"

namespace graft {
namespace {

constexpr std::size_t kSampleRows = 200;
constexpr std::size_t kSampleBytes = 1 << 20;
constexpr std::size_t kMaxTitleLines = 20;
constexpr std::size_t kMaxLinesInCell = 200;
constexpr std::size_t kMaxCells = 1 << 20;
constexpr std::size_t kMaxIdBytes = 1024;
constexpr char kBlanks = ' ';  // as a separator: any run of spaces and tabs
/// In the order of preference.
constexpr std::array<std::pair<Separator, char>, 5> kSeparators{{{Separator::tab, '\t'},
                                                                 {Separator::semicolon, ';'},
                                                                 {Separator::comma, ','},
                                                                 {Separator::bar, '|'},
                                                                 {Separator::space, kBlanks}}};

enum Parsed : std::uint8_t { kWhole, kOpenQuote, kStrayQuote };

/// Cuts a line into cells, without their quotes and the blanks around them.
Parsed split_cells(std::string_view line, char separator, std::vector<std::string>& cells) {
  const auto is_blank = [&](char c) { return (c == ' ' || c == '\t') && (c != separator || separator == kBlanks); };
  const auto ends_cell = [&](char c) { return separator == kBlanks ? is_blank(c) : c == separator; };
  cells.clear();
  for (std::size_t at = 0;; ++at) {
    while (at < line.size() && is_blank(line[at])) ++at;
    if (at >= line.size() && separator == kBlanks) return kWhole;
    if (cells.size() == kMaxCells) return kWhole;  // which is then refused as too wide
    std::string& cell = cells.emplace_back();
    bool quoted = false;
    for (; at < line.size() && line[at] == '"'; quoted = true) {
      const std::size_t close = line.find('"', at + 1);
      if (close == std::string_view::npos) return kOpenQuote;
      const std::size_t first = quoted ? at : at + 1;  // a doubled quote stands for one
      cell += line.substr(first, close - first);
      at = close + 1;
    }
    const std::size_t start = at;
    while (at < line.size() && !ends_cell(line[at])) ++at;
    std::string_view rest = line.substr(start, at - start);
    while (!rest.empty() && is_blank(rest.back())) rest.remove_suffix(1);
    if (quoted && !rest.empty()) return kStrayQuote;
    cell += rest;
    if (quoted) {
      cell.erase(cell.find_last_not_of(" \t") + 1);
      cell.erase(0, cell.find_first_not_of(" \t"));
    }
    if (at >= line.size()) return kWhole;
  }
}

bool has_comment_mark(std::string_view line) {
  const std::size_t start = line.find_first_not_of(" \t");
  return start != std::string_view::npos && (line[start] == '#' || line[start] == '%');
}

std::string_view without_comment_mark(std::string_view line) {
  return line.substr(std::min(line.size(), line.find_first_not_of("#% ")));
}

std::size_t count_filled(std::span<const std::string> cells) {
  return std::ranges::count_if(cells, [](const std::string& cell) { return !cell.empty(); });
}

/// The number of cells up to the last that is not empty.
std::size_t used_width(std::span<const std::string> cells) {
  while (!cells.empty() && cells.back().empty()) cells = cells.first(cells.size() - 1);
  return cells.size();
}

/// Whether a first cell shows that the line was cut in the wrong place: at a blank after the real separator, or at a
/// comma that is a decimal mark or lies in NetworkX's attributes.
bool is_miscut(std::string first_cell, char separator) {
  if (separator == kBlanks) return first_cell.ends_with(',') || first_cell.ends_with(';');
  if (std::ranges::count(first_cell, '|') > 1 || first_cell.find(" {'") != std::string::npos) return true;
  std::vector<std::string_view> words;
  split_words(first_cell, words);
  return separator == ',' && words.size() > 2 && parse_number(words.back());
}

bool is_number(const std::string& cell) { return parse_cell(cell) || parse_truth(cell); }

}  // namespace

std::string Table::key(std::span<const std::size_t> columns) const {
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
          .names = std::move(names),
          .inherited = options.inherited};
}

Table::Table(const std::filesystem::path& path, Format format)
    : path_(path),
      format_(std::move(format)),
      numbers_(path, is_parquet(path) ? DecimalMark::point : format_.text.decimal,
               is_parquet(path) || format_.inherited.contains("dataset.text.decimal")) {
  if (is_parquet(path)) {
    open_parquet();
  } else {
    open_text();
  }
}

void Table::open_parquet() {
  parquet_ = std::make_unique<ParquetTable>(path_);
  format_.header = kPresent;
  for (const ParquetColumn& column : parquet_->columns()) header_.cells.push_back(column.name);
  width_ = header_.cells.size();
  for (Row row; ahead_.size() < kSampleRows && read_row(row);) ahead_.push_back(row);
}

void Table::open_text() {
  file_ = std::make_unique<TextFile>(path_);
  constexpr std::size_t kMostBytes = 16 * kSampleBytes;
  std::size_t rows = 0;
  for (std::size_t bytes = 0; rows < kSampleRows &&
                              (bytes < kSampleBytes || (rows < kMaxTitleLines && bytes < kMostBytes)) &&
                              file_->read_line(line_.text);) {
    bytes += line_.text.size() + sizeof(Line);
    rows += line_.text.empty() || has_comment_mark(line_.text) ? 0 : 1;
    lines_.push_back({file_->lines(), line_.text});
  }

  choose_separator();
  if (width_ == 1 && format_.inherited.contains("dataset.text.separator")) {
    format_.text.separator = Separator::automatic;
    choose_separator();
  }
  find_header();
  for (Row row; (!lines_.empty() || ahead_.size() < 2) && read_row(row);) ahead_.push_back(row);
  if (!header_.cells.empty()) return;

  std::size_t used = 1;
  for (const Row& row : ahead_) used = std::max(used, used_width(row.cells));
  width_ = std::min(width_, used);
  while (width_ > 1 && !ahead_.empty() && count_filled(ahead_.front().cells) == 1 &&
         !is_number(ahead_.front().cells.front())) {
    spdlog::warn("{}:{}: skipped as a title", path_.string(), ahead_.front().line);
    ahead_.pop_front();
  }

  if (format_.header != kPresent || ahead_.empty()) return;
  take_header();
  if (format_.inherited.contains("dataset.text.headers") && std::ranges::any_of(header_.cells, is_number)) {
    spdlog::warn("{}:{}: {} is taken for a header, as in training; if it is a row, set dataset.text.headers=auto",
                 path_.string(), header_.line, quote_some(header_.cells));
  }
}

/// The separator under which a header shows, or else under which most lines have equally many cells.
void Table::choose_separator() {
  std::pair<bool, std::size_t> best{false, 0};
  for (const auto& [name, separator] : kSeparators) {
    const bool named = format_.text.separator == name;
    if (!named && format_.text.separator != Separator::automatic) continue;
    std::map<std::size_t, std::size_t, std::greater<>> lines_by_width;
    bool has_header = false;
    for (std::size_t index = 0; const Line& line : lines_) {
      std::vector<std::string>& cells = row_.cells;
      const bool near_top = index++ < kMaxTitleLines;
      if (has_comment_mark(line.text) && format_.text.comments != Comments::none) continue;
      if (split_cells(line.text, separator, cells) != kWhole || count_filled(cells) == 0) continue;
      const bool miscut = !named && is_miscut(cells[0], separator);
      ++lines_by_width[miscut ? 1 : cells.size()];
      has_header = has_header || (near_top && !miscut && count_names(cells) >= 2);
    }
    if (lines_by_width.empty()) continue;
    const auto [width, lines] =
        *std::ranges::max_element(lines_by_width, {}, [](const auto& entry) { return entry.second; });
    if (!named && (width < 2 || std::pair(has_header, lines) <= best)) continue;
    best = {has_header, lines};
    separator_ = separator;
    width_ = width;
  }
}

int Table::count_names(std::span<const std::string> cells) const {
  if (format_.is_header && format_.is_header(cells)) return 2;
  return static_cast<int>(std::ranges::count_if(cells, [&](const std::string& cell) {
    return std::ranges::find(format_.names, lower_case(cell)) != format_.names.end();
  }));
}

/// Looks for known names above the first row of data, in a comment too, as NumPy writes a header.
void Table::find_header() {
  std::optional<std::size_t> found;
  std::vector<std::string> cells;
  const bool may_have_one = format_.header != kAbsent || format_.inherited.contains("dataset.text.headers");
  for (std::size_t index = 0, titles = 0; may_have_one && index < lines_.size() && titles < kMaxTitleLines; ++index) {
    const bool commented = has_comment_mark(lines_[index].text);
    if (split_cells(commented ? without_comment_mark(lines_[index].text) : lines_[index].text, separator_, cells) !=
        kWhole)
      continue;
    if (count_names(cells) >= 2 && (!commented || cells.size() == width_)) {
      found = index;
      header_ = {lines_[index].number, cells};
      if (!commented) break;
    }
    if (commented || count_filled(cells) == 0) continue;
    if (found || (count_filled(cells) == width_ && is_number(cells.front()))) break;
    ++titles;
  }

  if (!found) return;
  lines_.erase(lines_.begin(), lines_.begin() + static_cast<std::ptrdiff_t>(*found) + 1);
  header_.cells.resize(width_ = used_width(header_.cells));
  format_.header = kPresent;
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
  if (parquet_) {
    row.line = ++line_.number;
    return parquet_->next(row.cells);
  }

  while (read_line(line_)) {
    if (is_comment(line_)) continue;
    row.line = line_.number;
    Parsed parsed = split_cells(line_.text, separator_, row.cells);
    Line more;
    for (std::size_t lines = 1;
         parsed == kOpenQuote && lines < kMaxLinesInCell && line_.text.size() < kSampleBytes && read_line(more);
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

bool Table::next() {
  do {  // files that were joined repeat their header
    if (!ahead_.empty()) {
      row_ = std::move(ahead_.front());
      ahead_.pop_front();
    } else if (!read_row(row_)) {
      numbers_.finish(usual_mark());
      return false;
    }
  } while (!parquet_ && row_.cells == header_.cells);
  if (row_.cells.size() >= width_ && used_width(row_.cells) <= width_) return true;
  throw InputError(where(),
                   fmt::format("the row has {} cells ({}) where {} has {}; give each row the same columns, and "
                               "put quotes round text that holds the separator",
                               row_.cells.size(), quote_some(row_.cells),
                               header_.cells.empty() ? "the rest of the table" : "the header", width_));
}

bool Table::is_numeric(std::size_t column, std::size_t first_row) const {
  int balance = 0;
  bool any = false;
  for (std::size_t row = first_row; row < ahead_.size(); ++row) {
    const std::vector<std::string>& cells = ahead_[row].cells;
    if (column >= cells.size() || cells[column].empty()) continue;
    balance += is_number(cells[column]) ? 1 : -1;
    any = true;
  }
  return any && balance >= 0;
}

std::int64_t Table::vector_length(std::size_t column) const {
  std::vector<std::string_view> cells;
  for (const Row& row : ahead_) {
    if (column < row.cells.size() && !marks_no_value(row.cells[column])) cells.emplace_back(row.cells[column]);
  }
  return common_vector_length(cells);
}

void Table::require_readable(std::size_t column) const {
  if (!parquet_ || parquet_->columns()[column].is_readable) return;
  throw InputError({path_}, fmt::format("{} has the type {}, and Graft reads numbers, text, dates, times and lists of "
                                        "those; flatten it, or leave it out with {}",
                                        column_text(column), parquet_->columns()[column].type,
                                        override_text("dataset.columns.ignore", {column_key(column)})));
}

TextOptions Table::text_options() const {
  TextOptions text = format_.text;
  if (parquet_) text.decimal = DecimalMark::automatic;
  return text;
}

bool Table::first_row_reads_as_header() const {
  const std::vector<std::string>& cells = ahead_.front().cells;
  const bool only_words = std::ranges::none_of(cells, is_number);
  if (!only_words && count_names(cells) == 0) return false;
  for (std::size_t column = 0; column < cells.size(); ++column) {
    if (!marks_no_value(cells[column]) && !is_number(cells[column]) && is_numeric(column, 1)) return true;
  }
  return count_names(cells) > 0 && !only_words;
}

void Table::take_header() {
  header_ = std::move(ahead_.front());
  ahead_.pop_front();
  header_.cells.resize(width_ = used_width(header_.cells));
  format_.header = kPresent;
}

bool Table::is_row_index(std::size_t column) const {
  return column < header_.cells.size() &&
         (header_.cells[column].empty() || header_.cells[column].starts_with("Unnamed: ") ||
          header_.cells[column].starts_with("__index_level_"));
}

std::optional<std::size_t> Table::find(std::span<const std::string> names) const {
  const std::vector<std::string>& cells = header_.cells;
  for (const std::string& name : names) {
    const bool exact = std::ranges::find(cells, name) != cells.end();
    const auto matches = [&](const std::string& cell) {
      return exact ? cell == name : lower_case(cell) == lower_case(name);
    };
    const auto found = std::ranges::find_if(cells, matches);
    if (found == cells.end()) continue;
    if (std::any_of(found + 1, cells.end(), matches))
      throw InputError({path(), header_.line}, fmt::format("two columns are named {}; rename one", quote(name)));
    return found - cells.begin();
  }
  return {};
}

std::optional<std::size_t> Table::resolve(const std::string& name) const {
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
  const bool has_name = column < header_.cells.size() && !header_.cells[column].empty() &&
                        std::ranges::count(header_.cells, header_.cells[column]) == 1;
  return has_name ? header_.cells[column] : std::to_string(column + 1);
}

const std::string& Table::id(std::size_t column) const {
  if (cell(column).empty() || cell(column).size() > kMaxIdBytes)
    reject(column, fmt::format("expected a vertex id of 1 to {} bytes", kMaxIdBytes));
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
