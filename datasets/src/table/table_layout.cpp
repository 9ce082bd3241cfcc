// How a Table finds its separator, its header and its width from the first rows.

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <map>

#include "core/src/util/text.hpp"
#include "datasets/src/table/line_cells.hpp"
#include "datasets/src/table/table.hpp"

namespace graft {
namespace {

constexpr std::size_t kSampleRows = 200;
constexpr std::size_t kSampleBytes = 1 << 20;
constexpr std::size_t kMaxTitleLines = 20;
/// In the order of preference.
constexpr std::array<std::pair<Separator, char>, 5> kSeparators{{{Separator::tab, '\t'},
                                                                 {Separator::semicolon, ';'},
                                                                 {Separator::comma, ','},
                                                                 {Separator::bar, '|'},
                                                                 {Separator::space, kBlanks}}};

std::string_view without_comment_mark(std::string_view line) {
  return line.substr(std::min(line.size(), line.find_first_not_of("#% ")));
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
  return count_names(cells) > 0 && !only_words;
}

void Table::take_header() {
  header_ = std::move(ahead_.front());
  ahead_.pop_front();
  header_.cells.resize(width_ = used_width(header_.cells));
  format_.header = kPresent;
}

}  // namespace graft
