#include "datasets/src/table/line_cells.hpp"

#include <algorithm>

namespace graft {

Parsed split_cells(std::string_view line, char separator, std::vector<std::string>& cells) {
  const auto is_blank = [&](char c) { return (c == ' ' || c == '\t') && (c != separator || separator == kBlanks); };
  const auto ends_cell = [&](std::size_t at) {
    if (separator == kBlanks) return is_blank(line[at]);
    return line[at] == separator && (separator != kColons || line.substr(at).starts_with("::"));
  };
  cells.clear();
  for (std::size_t at = 0;; at += separator == kColons ? 2 : 1) {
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
    while (at < line.size() && !ends_cell(at)) ++at;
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

std::size_t count_filled(std::span<const std::string> cells) {
  return std::ranges::count_if(cells, [](const std::string& cell) { return !cell.empty(); });
}

std::size_t used_width(std::span<const std::string> cells) {
  while (!cells.empty() && cells.back().empty()) cells = cells.first(cells.size() - 1);
  return cells.size();
}

}  // namespace graft
