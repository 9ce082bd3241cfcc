#include "datasets/src/table/cell_numbers.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <array>
#include <regex>
#include <set>

#include <graft/core/error.hpp>

#include "core/src/util/text.hpp"

namespace graft {
namespace {

bool may_group_thousands(std::string_view number) {
  if (number.starts_with('-') || number.starts_with('+')) number.remove_prefix(1);
  const std::size_t mark = number.find_first_of(".,");
  return mark >= 1 && mark <= 3 && number.size() == mark + 4 && !number.starts_with('0') &&
         number.find_first_of("eE") == std::string_view::npos;
}

}  // namespace

std::optional<double> parse_cell(std::string_view cell) {
  if (const auto value = parse_number(cell); value || cell.find(',') == std::string_view::npos) return value;
  std::string with_point(cell);
  std::ranges::replace(with_point, ',', '.');
  return parse_number(with_point);
}

std::optional<double> parse_truth(std::string_view cell) {
  const std::string word = lower_case(cell.substr(0, 6));
  return word == "true" || word == "false" ? std::optional<double>(word == "true") : std::nullopt;
}

std::optional<Amount> parse_amount(std::string_view cell) {
  constexpr std::size_t kLongest = 40;
  constexpr auto kUnits = std::to_array<std::string_view>({"$", "£", "¥", "€", "₹", "%"});
  if (cell.size() < 2 || cell.size() > kLongest) return {};
  Amount amount;
  const bool is_in_brackets = cell.starts_with('(') && cell.ends_with(')');  // as accountants write a loss
  if (is_in_brackets) cell = cell.substr(1, cell.size() - 2);
  for (const std::string_view unit : kUnits) {
    if (cell.ends_with(unit) || cell.find(unit) <= (cell.starts_with('-') ? 1U : 0U)) amount.unit = unit;
  }
  if (is_in_brackets && amount.unit.empty() && (cell.size() < 4 || cell[cell.size() - 3] != '.')) return {};
  std::string& number = amount.number = (is_in_brackets ? "-" : "") + std::string(cell);
  const auto replace = [&](std::string_view part, std::string_view by) {
    for (std::size_t at = 0; !part.empty() && (at = number.find(part)) != std::string::npos;)
      number.replace(at, part.size(), by);
  };
  for (const std::string_view unbreakable : {"\u00A0", "\u202F"}) replace(unbreakable, " ");
  replace(amount.unit, "");
  if (!amount.unit.empty()) std::erase(number, ' ');
  static const std::regex grouped(R"re([-+]?[1-9]\d{0,2}([,.' ])\d{3}(?:\1\d{3})*((?!\1)[.,]\d+)?)re");
  if (std::smatch match;
      number.find_first_not_of("0123456789+-,.' ") == std::string::npos && std::regex_match(number, match, grouped)) {
    const char separator = match.str(1).front();
    const bool writes_commas = amount.unit == "$" || amount.unit == "£" || amount.unit == "¥";
    if (match[2].matched || (writes_commas && separator == ',')) std::erase(number, separator);
  }
  return parse_cell(number) ? std::optional(std::move(amount)) : std::nullopt;
}

std::optional<double> parse_clock(std::string_view cell) {
  if (cell.starts_with('+')) cell.remove_prefix(1);
  const auto colons = std::ranges::count(cell, ':');
  if (colons < 1 || colons > 2 || cell.find_first_not_of("0123456789:.") != std::string_view::npos) return {};
  const double unit = colons == 1 && cell.find('.') == std::string_view::npos ? 60 : 1;
  double total = 0;
  for (std::size_t start = 0, end = 0; start <= cell.size(); start = end + 1) {
    end = std::min(cell.size(), cell.find(':', start));
    const std::string_view field = cell.substr(start, end - start);
    const std::optional<double> value = parse_number(field);
    if (!value || (start > 0 && (*value >= 61 || std::min(field.size(), field.find('.')) != 2))) return {};
    total = (60 * total) + *value;
  }
  return total * unit;
}

std::optional<double> parse_quantity(std::string_view cell) {
  for (const auto parse : {parse_cell, parse_truth, parse_clock}) {
    if (const std::optional<double> value = parse(cell)) return value;
  }
  const std::optional<Amount> amount = parse_amount(cell);
  return amount ? parse_cell(amount->number) : std::nullopt;
}

bool is_like_a_number(std::string_view cell) {
  return cell.find('-', 1) == std::string_view::npos && std::ranges::count(cell, '.') <= 1 &&
         cell.find_first_not_of("0123456789.,'%$+-() \xC2\xA0\xE2\x82\xAC\xAF\x80\xA3") == std::string_view::npos;
}

bool marks_no_value(std::string_view cell) {
  static const std::set<std::string> marks{"", "nan", "na", "n/a", "#n/a", "null", "none", "?", "-", "\\n", "<na>"};
  constexpr std::size_t kLongest = 4;
  const bool has_digit = !cell.empty() && cell.back() >= '0' && cell.back() <= '9';
  return cell.size() <= kLongest && !has_digit && marks.contains(lower_case(cell));
}

CellNumbers::CellNumbers(std::filesystem::path path, DecimalMark decimal, bool only_settles_doubt)
    : path_(std::move(path)) {
  if (decimal != DecimalMark::automatic) trusted_ = decimal == DecimalMark::comma ? ',' : '.';
  if (!only_settles_doubt) mark_ = trusted_;
}

std::optional<double> CellNumbers::read(std::string_view cell, std::int64_t line) {
  const std::optional<double> value = parse_cell(cell);
  const auto* const mark = std::ranges::find_if(cell, [](char c) { return c == '.' || c == ','; });
  if (!value || mark == cell.end()) return value;
  if (mark_ == 0) {
    mark_ = *mark;
    example_ = cell;
    example_line_ = line;
  }

  if (*mark != mark_) {
    throw InputError(
        {path_, line},
        fmt::format("{} has another decimal mark than {}; use one mark, and no thousands separators", quote(cell),
                    example_.empty() ? "dataset.text.decimal names"
                                     : fmt::format("{} on line {}", quote(example_), example_line_)));
  }
  certain_ = certain_ || !may_group_thousands(cell);
  return value;
}

void CellNumbers::finish(char usual) const {
  if (certain_ || mark_ == 0 || mark_ == usual || mark_ == trusted_) return;
  throw InputError({path_, example_line_},
                   fmt::format("the '{}' in {} may be a decimal mark or a thousands separator; set "
                               "dataset.text.decimal={} if it is a decimal mark, or else remove it",
                               mark_, quote(example_), mark_ == ',' ? "comma" : "point"));
}

}  // namespace graft
