// How a Table finds its separator, its header and its width from the first rows.

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "core/src/util/text.hpp"
#include "datasets/src/table/line_cells.hpp"
#include "datasets/src/table/parquet/parquet_file.hpp"
#include "datasets/src/table/table.hpp"

namespace graft {
namespace {

constexpr std::size_t kSampleRows = 200;
constexpr std::size_t kSampleBytes = 1 << 20;
constexpr std::size_t kMaxTitleLines = 20;
/// In the order of preference.
constexpr std::array<std::pair<Separator, char>, 6> kSeparators{{{Separator::tab, '\t'},
                                                                 {Separator::semicolon, ';'},
                                                                 {Separator::colons, kColons},
                                                                 {Separator::comma, ','},
                                                                 {Separator::bar, '|'},
                                                                 {Separator::space, kBlanks}}};

std::string_view without_comment_mark(std::string_view line) {
  return line.substr(std::min(line.size(), line.find_first_not_of("#% ")));
}

/// Whether a first cell shows that the line was cut in the wrong place: at a blank after the real separator, or at a
/// comma that is a decimal mark or lies in NetworkX's attributes.
bool is_miscut(std::string first_cell, char separator) {
  if (separator == kColons) return !parse_integer(first_cell);  // such as std::vector or fe80::1
  if (separator == kBlanks) return first_cell.ends_with(',') || first_cell.ends_with(';');
  if (std::ranges::count(first_cell, '|') > 1 || first_cell.find(" {'") != std::string::npos) return true;
  std::vector<std::string_view> words;
  split_words(first_cell, words);
  return separator == ',' && words.size() > 2 && parse_number(words.back());
}

bool is_number(const std::string& cell) { return parse_cell(cell) || parse_truth(cell); }

bool has_digit(std::string_view cell) { return cell.find_first_of("0123456789") != std::string_view::npos; }

/// RecBole writes each name with its type, as in user_id:token.
void drop_type_from(std::string& name) {
  for (const std::string_view type : {":token", ":float", ":token_seq", ":float_seq"}) {
    if (name.ends_with(type)) name.resize(name.size() - type.size());
  }
}

/// One part of a table in text. Without a header, its columns have no names.
class TextPart final : public RowReader {
 public:
  explicit TextPart(Table table) : table_(std::move(table)), columns_(table_.width()) {
    for (std::size_t column = 0; const std::string& name : table_.header()) columns_[column++].name = name;
  }

  const std::vector<PartColumn>& columns() const override { return columns_; }
  bool next(std::span<std::string> cells) override {
    if (!table_.next()) return false;
    for (std::size_t column = 0; column < columns_.size(); ++column) cells[column] = table_.cell(column);
    return true;
  }

 private:
  Table table_;
  std::vector<PartColumn> columns_;
};

/// Parts that all start with the same row start with their header.
bool start_alike(const std::vector<std::filesystem::path>& parts) {
  std::map<std::string, int> first_lines;
  for (const std::filesystem::path& part : parts) {
    if (std::string line; TextFile(part).read_line(line)) ++first_lines[line];
  }
  return first_lines.size() == 1 && first_lines.begin()->second > 1;
}

}  // namespace

void Table::open_parts() {
  Format of_part = format_;
  if (!is_typed_ && of_part.header == kUnknown && start_alike(parts_of(path_))) of_part.header = kPresent;
  const auto open_text_part =
      [of_part, is_first = true](const std::filesystem::path& part) mutable -> std::unique_ptr<RowReader> {
    Table table(part, of_part);
    if (is_first && table.header_is_undecided() && table.first_row_reads_as_header()) table.take_header();
    if (table.sample().empty()) return nullptr;
    if (std::exchange(is_first, false)) of_part.header = table.header().empty() ? kAbsent : kPresent;
    return std::make_unique<TextPart>(std::move(table));
  };
  parts_ = std::make_unique<PartedTable>(path_, is_typed_ ? PartedTable::Opener(open_parquet) : open_text_part);
  Row header;
  for (const PartColumn& column : parts_->columns()) header.cells.push_back(column.name);
  width_ = header.cells.size();
  if (is_typed_ || count_filled(header.cells) > 1) {
    set_header(std::move(header));
  } else {
    format_.header = kAbsent;
  }
  for (Row row; ahead_.size() < kSampleRows && read_row(row);) ahead_.push_back(row);
}

void Table::set_header(Row header) {
  header_ = std::move(header);
  if (!parts_) header_.cells.resize(width_ = used_width(header_.cells));
  for (std::size_t column = 0; std::string& name : header_.cells) {
    drop_type_from(name);
    columns_by_name_.emplace(lower_case(name), column++);
  }
  format_.header = kPresent;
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
  // OpenKE's files start with the number of their rows.
  if (width_ > 1 && ahead_.size() > 1 && ahead_.front().cells.size() == 1 &&
      parse_integer(ahead_.front().cells.front()) >= std::ssize(ahead_) - 1)
    ahead_.pop_front();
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
    std::string open_row;  // whose quoted cell goes on in the next line
    for (std::size_t index = 0; const Line& line : lines_) {
      std::vector<std::string>& cells = row_.cells;
      const bool near_top = index++ < kMaxTitleLines;
      if (open_row.empty() && has_comment_mark(line.text) && format_.text.comments != Comments::none) continue;
      const Parsed parsed = split_cells(open_row.append(line.text), separator, cells);
      open_row = parsed == kOpenQuote ? std::move(open_row) + "\n" : "";
      if (parsed != kWhole || count_filled(cells) == 0) continue;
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
    std::string name = lower_case(cell);
    drop_type_from(name);
    return format_.names.contains(name);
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
  set_header(std::move(header_));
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

bool Table::first_row_reads_as_header() const {
  const std::vector<std::string>& cells = ahead_.front().cells;
  const bool only_words = std::ranges::none_of(cells, is_number);
  if (!only_words && count_names(cells) == 0) return false;
  for (std::size_t column = 0; column < cells.size(); ++column) {
    if (!marks_no_value(cells[column]) && !is_number(cells[column]) && is_numeric(column, 1)) return true;
  }
  if (!only_words) return true;
  const auto columns = std::views::iota(std::size_t{0}, cells.size());
  const auto stands_out = [&](std::size_t column) { return stands_out_in_first_row(column); };
  return ahead_.size() > 1 && (lower_case(cells.front()) == "id" || std::ranges::count_if(columns, stands_out) >= 2);
}

/// Whether the column's first cell is its only one without a digit, as user is above u1 and u2, or date above dates.
bool Table::stands_out_in_first_row(std::size_t column) const {
  constexpr std::size_t kLeastRows = 4;
  const auto has_no_digit = [&](const Row& row) { return column < row.cells.size() && !has_digit(row.cells[column]); };
  return ahead_.size() >= kLeastRows && has_no_digit(ahead_.front()) &&
         std::ranges::count_if(ahead_, has_no_digit) == 1;
}

void Table::take_header() {
  set_header(std::move(ahead_.front()));
  ahead_.pop_front();
}

}  // namespace graft
