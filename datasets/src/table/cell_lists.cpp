#include "datasets/src/table/cell_lists.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <regex>

#include "core/src/util/text.hpp"
#include "datasets/src/table/cell_numbers.hpp"

namespace graft {
namespace {

constexpr std::string_view kWhiteSpace = " \t\n";

std::string_view trimmed(std::string_view text, std::string_view marks) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(marks)));
  return text.substr(0, text.find_last_not_of(marks) + 1);
}

std::string_view inside_brackets(std::string_view cell) {
  return is_bracketed(cell) ? trimmed(cell.substr(1, cell.size() - 2), kWhiteSpace) : cell;
}

/// Beside another separator, a comma is a decimal mark.
std::string_view separators_of_numbers(std::string_view list) {
  const auto has = [&](std::string_view text) { return list.find(text) != std::string_view::npos; };
  if (has(";")) return ";";
  if (has("|")) return "|";
  return has(", ") || has(",\n") || (has(",") && !has(" ")) ? "," : kWhiteSpace;
}

/// Such as 1,234.5 or 555 123 4567.
bool is_one_grouped_number(std::string_view cell) {
  constexpr std::size_t kLongest = 30;
  static const std::regex grouped(R"re([-+]?[1-9]\d{0,2}([,. ])\d{3}(\1\d{3})*([.,]\d+)?|\+?(\d+ )+\d{3,}( \d+)*)re");
  return cell.size() <= kLongest && std::regex_match(cell.begin(), cell.end(), grouped);
}

}  // namespace

bool is_bracketed(std::string_view cell) {
  return (cell.starts_with('[') && cell.ends_with(']')) || (cell.starts_with('{') && cell.ends_with('}')) ||
         (cell.starts_with('(') && cell.ends_with(')') && cell.find(')') + 1 == cell.size() &&
          cell.find(',') != std::string_view::npos);
}

void split_items(std::string_view cell, char separator, std::vector<std::string_view>& items) {
  items.clear();
  if (cell.find('|') != std::string_view::npos) {
    separator = '|';
  } else if (is_bracketed(cell) && cell.find(separator) == std::string_view::npos) {
    separator = ',';
  }
  for (std::string_view rest = inside_brackets(cell); !(rest = trimmed(rest, kWhiteSpace)).empty();) {
    const bool is_quoted = rest.front() == '"' || rest.front() == '\'';
    const std::size_t close = is_quoted ? rest.find(rest.front(), 1) : std::string_view::npos;
    const std::size_t end = std::min(rest.size(), rest.find(separator, close == std::string_view::npos ? 0 : close));
    const std::string_view item = trimmed(rest.substr(0, end), " \t\n\"'");
    if (!item.empty()) items.push_back(item);
    rest.remove_prefix(std::min(rest.size(), end + 1));
  }
}

bool parse_vector(std::string_view cell, std::vector<double>& numbers) {
  numbers.clear();
  std::string_view rest = inside_brackets(cell);
  const std::string_view separators = separators_of_numbers(rest);
  while (!(rest = trimmed(rest, kWhiteSpace)).empty()) {
    const std::size_t end = std::min(rest.size(), rest.find_first_of(separators));
    const std::optional<double> number = parse_cell(trimmed(rest.substr(0, end), kWhiteSpace));
    if (!number) return false;
    numbers.push_back(*number);
    rest.remove_prefix(std::min(rest.size(), end + 1));
  }
  return true;
}

std::int64_t common_vector_length(std::span<const std::string_view> cells) {
  std::int64_t length = 0;
  std::vector<double> numbers;
  bool is_beyond_doubt = false;
  for (const std::string_view cell : cells) {
    if (!parse_vector(cell, numbers) || (length > 0 && std::ssize(numbers) != length)) return 0;
    length = std::ssize(numbers);
    is_beyond_doubt = is_beyond_doubt || is_bracketed(cell) || (!parse_cell(cell) && !is_one_grouped_number(cell));
  }
  return is_beyond_doubt ? length : 0;
}

void split_into_words(std::string_view cell, std::vector<std::string>& words) {
  const bool is_ascii = std::ranges::all_of(cell, [](unsigned char c) { return c < 0x80; });
  const std::string text = is_ascii ? lower_case(cell) : plain_spelling(cell);
  const auto* const bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  words.clear();
  bool goes_on = false;
  for (std::int64_t at = 0, length = 0; at < std::ssize(text); at += length) {
    utf8proc_int32_t point = 0;
    length = std::max<std::int64_t>(1, utf8proc_iterate(bytes + at, std::ssize(text) - at, &point));
    const utf8proc_category_t kind = utf8proc_category(point);
    const bool is_in_word = kind >= UTF8PROC_CATEGORY_LU && kind <= UTF8PROC_CATEGORY_NO;
    const bool stands_alone = point >= 0x3040 && point <= 0x9FFF;
    if (is_in_word && (!goes_on || stands_alone)) words.emplace_back();
    if (is_in_word) words.back().append(text, at, length);
    goes_on = is_in_word && !stands_alone;
  }
}

}  // namespace graft
