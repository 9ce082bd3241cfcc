#pragma once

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
  std::vector<std::pair<double, double>> points;  // epoch and value
};

/// `marked_epoch` gets a vertical line.
std::string line_chart(const std::vector<Curve>& curves, double marked_epoch);

const char* style_sheet();

}  // namespace graft
