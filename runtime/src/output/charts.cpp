#include "runtime/src/output/charts.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/src/util/text.hpp"

namespace graft {
namespace {

char letter(Ink ink) { return static_cast<char>(ink); }

std::string legend_html(const Legend& legend) {
  std::string html = R"(<p class="legend">)";
  for (const auto& [ink, name] : legend) html += fmt::format(R"(<i class="{}"></i>{})", letter(ink), escape_html(name));
  return html + "</p>";
}

/// A range that starts and ends on round numbers, and its place on the page.
class Axis {
 public:
  Axis(double least, double most, double from, double to, double least_step) : from_(from), to_(to) {
    const double rough = std::max({(most - least) / 5, least_step, std::abs(most) * 1e-4});
    const double power = std::pow(10, std::floor(std::log10(rough)));
    step_ = power * (rough <= power ? 1 : (rough <= 2 * power ? 2 : (rough <= 5 * power ? 5 : 10)));
    first_ = std::floor(least / step_);
    steps_ = std::max(1, static_cast<int>(std::ceil(most / step_) - first_));
  }

  int steps() const { return steps_; }
  double tick(int index) const { return (first_ + index) * step_; }
  double place(double value) const { return from_ + ((to_ - from_) * ((value / step_) - first_) / steps_); }

 private:
  double from_;
  double to_;
  double step_;
  double first_;
  int steps_;
};

}  // namespace

std::string bar_chart(const Legend& legend, const std::vector<BarRow>& rows, bool stacked) {
  double longest = std::numeric_limits<double>::min();
  for (const BarRow& row : rows) {
    double length = 0;
    for (const Bar& bar : row.bars) longest = std::max(longest, length = bar.value + (stacked ? length : 0));
  }
  std::string html = legend_html(legend) + "<table>";
  for (const BarRow& row : rows) {
    html += fmt::format(R"(<tr><th>{}</th><td class="{}">)", escape_html(row.label), stacked ? "stacked" : "paired");
    for (const Bar& bar : row.bars)
      html += fmt::format(R"(<b class="{}" style="width:{:.1f}%"></b>)", letter(bar.ink), 99.5 * bar.value / longest);
    html += fmt::format("</td><td>{}</td></tr>\n", escape_html(row.text));
  }
  return html + "</table>";
}

std::string line_chart(const std::vector<Curve>& curves, const HorizontalAxis& axis) {
  constexpr std::size_t kMostPoints = 1000;
  double last = 1;
  double least = std::numeric_limits<double>::infinity();
  double most = -least;
  Legend legend;
  for (const Curve& curve : curves) {
    if (!curve.points.empty()) legend.emplace_back(curve.ink, curve.name);
    for (const auto& [place, value] : curve.points) {
      last = std::max(last, place);
      least = std::min(least, value);
      most = std::max(most, value);
    }
  }

  if (legend.empty()) return "<p>Not measured.</p>";
  const Axis x(0, last, 48, 485, axis.least_step);
  const Axis y(least, most, 170, 10, 1e-9);
  std::string svg =
      fmt::format(R"(<svg viewBox="0 0 500 205" role="img"><text x="266" y="202" text-anchor="middle">{}</text>)",
                  escape_html(axis.name));
  for (int i = 0; i <= y.steps(); ++i) {
    svg += fmt::format(
        R"(<path class="grid" d="M48 {0:.1f}H485"/><text x="42" y="{0:.1f}" dy="4" text-anchor="end">{1:.5g}</text>)",
        y.place(y.tick(i)), y.tick(i));
  }

  for (int i = 0; i <= x.steps(); ++i)
    svg +=
        fmt::format(R"(<text x="{:.1f}" y="187" text-anchor="middle">{:.10g}</text>)", x.place(x.tick(i)), x.tick(i));
  if (axis.marked) svg += fmt::format(R"(<path class="mark" d="M{:.1f} 10V170"/>)", x.place(*axis.marked));
  for (const Curve& curve : curves) {
    std::string points;
    const auto add = [&](const auto& point) {
      points += fmt::format("{:.1f},{:.1f} ", x.place(point.first), y.place(point.second));
    };
    for (std::size_t i = 0; i < curve.points.size(); i += 1 + (curve.points.size() / kMostPoints)) add(curve.points[i]);
    if (!curve.points.empty()) add(curve.points.back());  // which also makes a dot of a single point
    svg += fmt::format(R"(<polyline class="{}{}" points="{}"/>)", letter(curve.ink),
                       curve.points.size() == 1 ? " dot" : "", points);
  }
  return legend_html(legend) + svg + "</svg>";
}

std::string section(const std::string& title, const std::string& html) {
  return fmt::format("<section><h2>{}</h2>\n{}</section>\n", escape_html(title), html);
}

std::string table_html(const std::vector<std::string>& header, const std::vector<std::vector<TableCell>>& rows) {
  std::string html = R"(<table><tr class="legend">)";
  for (const std::string& name : header) html += "<th>" + escape_html(name) + "</th>";
  for (const std::vector<TableCell>& row : rows) {
    html += "</tr>\n<tr>";
    for (const TableCell& cell : row) {
      const std::string style =
          cell.shade > 0 ? fmt::format(R"html( style="background:rgb(43 108 176/{:.2f})")html", 0.6 * cell.shade) : "";
      html += fmt::format("<td{}>{}</td>", style, escape_html(cell.text));
    }
  }
  return html + "</tr></table>";
}

const char* style_sheet() {
  return R"(
:root { color-scheme: light dark; --line: #8884; --soft: #777; }
body { font: 14px/1.45 system-ui, sans-serif; max-width: 1120px; margin: 24px auto; padding: 0 16px; overflow-wrap: anywhere; }
h1 { font-size: 22px; margin: 0; } h2 { font-size: 15px; margin: 0 0 6px; } p { margin: 4px 0; }
.facts, .legend { color: var(--soft); } .legend { font-size: 12px; }
.verdict { font-size: 16px; border-left: 4px solid #e08a1e; background: #e08a1e18; padding: 8px 12px; margin: 12px 0 16px; }
main { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 460px), 1fr)); gap: 14px; }
main > div { display: grid; gap: 14px; }
section { border: 1px solid var(--line); border-radius: 8px; padding: 12px 14px; overflow-x: auto; }
pre { margin: 0; font-size: 12.5px; }
table { width: 100%; border-collapse: collapse; font-size: 12.5px; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 4px; text-align: left; font-weight: normal; white-space: nowrap; }
.paired, .stacked { width: 100%; min-width: 80px; }
.paired b { display: block; height: 7px; margin: 1px 0; } .stacked b { float: left; height: 14px; }
.a { --ink: #2b6cb0; } .b { --ink: #e08a1e; } .c { --ink: #a0aec0; }
b, i { background: var(--ink); } i { display: inline-block; width: 10px; height: 10px; margin: 0 5px 0 12px; } i:first-child { margin-left: 0; }
polyline { fill: none; stroke: var(--ink); stroke-width: 1.8; stroke-linecap: round; stroke-linejoin: round; } .dot { stroke-width: 7; }
.grid { stroke: var(--line); } .mark { stroke: var(--soft); stroke-dasharray: 3 3; } text { fill: var(--soft); font-size: 11px; }
)";
}

}  // namespace graft
