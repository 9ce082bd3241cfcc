#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

/// Pieces of the report, as HTML without scripts. They escape all text that they are given.
namespace graft {

/// One of the style sheet's colours.
enum class Ink : char { first = 'a', second = 'b', muted = 'c' };

struct Bar {
  Ink ink = Ink::first;
  double value = 0;
};

struct BarRow {
  std::string label;
  std::vector<Bar> bars;
  std::string text;
};

using Legend = std::vector<std::pair<Ink, std::string>>;

/// A row's bars lie end to end if `stacked`, and else one below the other.
std::string bar_chart(const Legend& legend, const std::vector<BarRow>& rows, bool stacked);

struct Curve {
  Ink ink = Ink::first;
  std::string name;
  std::vector<std::pair<double, double>> points;
};

struct HorizontalAxis {
  std::string name;
  double least_step = 1;
  std::optional<double> marked;  // it gets a vertical line
};

std::string line_chart(const std::vector<Curve>& curves, const HorizontalAxis& axis);

struct TableCell {
  std::string text;
  double shade = 0;  // from 0 to 1
};

/// The first cell of each row is its name.
std::string table_html(const std::vector<std::string>& header, const std::vector<std::vector<TableCell>>& rows);

/// `html` is taken as it is.
std::string section(const std::string& title, const std::string& html);

const char* style_sheet();

}  // namespace graft
