#include "datasets/src/table/cell_ids.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/src/util/text.hpp"

namespace graft {

bool is_surely_null(std::string_view cell) {
  constexpr auto kMarks = std::to_array<std::string_view>({"", "\\N", "NULL", "NaN", "<NA>", "#N/A"});
  return std::ranges::find(kMarks, cell) != kMarks.end();
}

bool spells_null(std::string_view cell) {
  constexpr auto kMarks = std::to_array<std::string_view>({"null", "Null", "nan", "NA", "N/A", "n/a", "NaT", "None"});
  if (cell.size() > 4 || (!cell.empty() && cell.front() >= '0' && cell.front() <= '9')) return false;
  return is_surely_null(cell) || std::ranges::find(kMarks, cell) != kMarks.end();
}

bool has_two_letter_codes(std::span<const std::string_view> cells) {
  const auto is_code = [](std::string_view cell) {
    return cell.size() == 2 && std::ranges::all_of(cell, [](char c) { return c >= 'A' && c <= 'Z'; });
  };
  const auto is_other_name = [](std::string_view cell) { return !spells_null(cell) && cell != "-1"; };
  return std::ranges::any_of(cells, is_other_name) &&
         std::ranges::all_of(cells, [&](std::string_view cell) { return is_code(cell) || !is_other_name(cell); });
}

void mend_whole_number(std::string& id) {
  if (id.size() < 3) return;
  if (id.back() == '0') {
    const std::size_t point = id.find_last_not_of('0');
    if (point != std::string::npos && id[point] == '.' && parse_integer(std::string_view(id).substr(0, point)))
      return id.resize(point);
  }
  // A spreadsheet's 1.23457E+11 has lost digits, and stays as it is.
  if (id.size() < 5 || id[id.size() - 3] != '+' || id[id.size() - 4] != 'e') return;
  const std::optional<double> number = parse_number(id);
  if (number && *number == std::trunc(*number) && std::abs(*number) < 0x1p53)
    id = std::to_string(std::llround(*number));
}

}  // namespace graft
