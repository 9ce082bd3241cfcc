#include "runtime/src/output/model_sections.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/src/util/text.hpp"
#include "runtime/src/output/charts.hpp"

namespace graft {
namespace {

std::vector<Curve> curve_for_each_split() {
  return {{Ink::first, "training"}, {Ink::second, "validation"}, {Ink::muted, "test"}};
}

std::string curves(const RunSummary& run, Metric metric) {
  std::vector<Curve> lines = curve_for_each_split();
  for (const EpochRecord& record : run.epochs) {
    for (const Split split : kSplits) {
      const double value =
          metric == Metric::loss && split == kTrain ? record.loss : record.figure(split, metric).value_or(NAN);
      if (std::isfinite(value)) lines[split].points.emplace_back(record.epoch, value);
    }
  }
  return section("Curves: " + name_of(metric), line_chart(lines, {"epoch", 1, static_cast<double>(run.best.epoch)}));
}

/// The `most` classes with the most vertices, in their own order.
std::vector<std::size_t> largest_classes(const SplitAssessment& split, std::size_t most) {
  std::vector<std::size_t> classes(split.classes.size());
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::stable_sort(classes, std::greater(), [&](std::size_t one) { return split.classes[one].support; });
  classes.resize(std::min(most, classes.size()));
  std::ranges::sort(classes);
  return classes;
}

std::string class_title(const std::string& what, const SplitAssessment& split, std::size_t shown) {
  return fmt::format(
      "{} in the {} split{}", what, name_of(split.split),
      shown < split.classes.size() ? fmt::format(": the largest {} of {} classes", shown, split.classes.size()) : "");
}

std::string confusion_matrix(const SplitAssessment& split) {
  const std::vector<std::size_t> shown = largest_classes(split, 12);
  std::vector<std::string> header{"true \\ predicted"};
  std::vector<std::vector<TableCell>> rows;
  for (const std::size_t actual : shown) {
    const ClassFigures& figures = split.classes[actual];
    header.push_back(figures.name);
    std::vector<TableCell>& row = rows.emplace_back(1, TableCell{figures.name});
    for (const std::size_t predicted : shown) {
      const std::int64_t count = split.confusion[actual][predicted];
      row.push_back({std::to_string(count),
                     static_cast<double>(count) / static_cast<double>(std::max<std::int64_t>(1, figures.support))});
    }
  }
  return section(class_title("Confusion matrix", split, shown.size()), table_html(header, rows));
}

std::string class_table(const SplitAssessment& split) {
  std::vector<std::vector<TableCell>> rows;
  for (const std::size_t one : largest_classes(split, 30)) {
    const ClassFigures& figures = split.classes[one];
    rows.push_back({{figures.name},
                    {percent_text(figures.precision)},
                    {percent_text(figures.recall)},
                    {percent_text(figures.f1)},
                    {std::to_string(figures.support)}});
  }
  return section(class_title("Precision and recall", split, rows.size()),
                 table_html({"class", "precision", "recall", "F1", "vertices"}, rows));
}

std::string precision_curves(const Assessment& assessment) {
  std::vector<Curve> lines = curve_for_each_split();
  for (const SplitAssessment& split : assessment.splits) lines[split.split].points = split.precision_by_recall;
  HorizontalAxis axis{"recall", 0.1};
  if (!assessment.thresholds.log_odds.empty()) axis.marked = assessment.splits.back().at_threshold.recall;
  return section("Precision against recall, for " + quote(assessment.positive_class), line_chart(lines, axis));
}

std::string column_table(const std::string& title, const Encodings& encodings) {
  constexpr std::size_t kShown = 100;
  std::vector<std::vector<TableCell>> rows;
  for (const ColumnEncoding& encoding : std::span(encodings).first(std::min(kShown, encodings.size())))
    rows.push_back({{encoding.column}, {encoding.description()}});
  return rows.empty() ? "" : section(title, table_html({"column", "became"}, rows));
}

}  // namespace

std::string model_sections(const RunSummary& run, const DataSchema& schema) {
  std::string html = curves(run, Metric::loss);
  if (run.metrics.front() != Metric::loss) html += curves(run, run.metrics.front());
  if (!run.assessment.splits.empty()) {
    const SplitAssessment& last = run.assessment.splits.back();
    if (!last.confusion.empty()) html += confusion_matrix(last);
    if (!last.classes.empty()) html += class_table(last);
    if (!run.assessment.positive_class.empty()) html += precision_curves(run.assessment);
  }
  return html + column_table("The vertices' columns", schema.encodings) +
         column_table("The edges' columns", schema.edge_encodings);
}

}  // namespace graft
