#include "datasets/src/table/cell_numbers.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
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

bool is_like_a_number(std::string_view cell) {
  return cell.find('-', 1) == std::string_view::npos && std::ranges::count(cell, '.') <= 1 &&
         cell.find_first_not_of("0123456789.,'%$+-() \xC2\xA0\xE2\x82\xAC\xAF\x80\xA3") == std::string_view::npos;
}

bool marks_no_value(std::string_view cell) {
  static const std::set<std::string> marks{"", "nan", "na", "n/a", "#n/a", "null", "none", "?", "-"};
  constexpr std::size_t kLongest = 4;
  return cell.size() <= kLongest && marks.contains(lower_case(cell));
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
