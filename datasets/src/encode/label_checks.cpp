#include "datasets/src/encode/label_checks.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/src/util/text.hpp"
#include "datasets/src/encode/label_texts.hpp"
#include "datasets/src/table/cell_numbers.hpp"

namespace graft {
namespace {

/// Why these cannot be classes, or nothing.
std::string unlike_classes(const RawLabels& labels, std::int64_t classes) {
  // A handful of examples, one for each class, is a real way to label a graph.
  constexpr std::int64_t kFew = 5;
  constexpr std::int64_t kMany = 20;
  std::vector<bool> is_used(classes);
  std::int64_t labelled = 0;
  for (const float value : labels.values) {
    if (std::isnan(value)) continue;
    is_used[static_cast<Index>(value)] = true;
    ++labelled;
  }

  const std::int64_t used = std::count(is_used.begin(), is_used.end(), true);
  const bool most_have_a_label = 2 * labelled > std::ssize(labels.values);
  if (4 * used > 3 * labelled && used >= (most_have_a_label ? kFew : kMany))
    return fmt::format("{} vertices have {} different labels, which is about one each", labelled, used);
  if (labels.names.empty() && classes >= kMany && 2 * used < classes)
    return fmt::format("whole numbers are class indices, and these would make {} classes of which {} have a vertex",
                       classes, used);
  if (const auto lowest = std::ranges::find(is_used, true) - is_used.begin();
      labels.names.empty() && !labels.lines.empty() && used >= kMany && lowest >= kFew)
    return fmt::format("whole numbers are class indices from 0, and these run from {} to {}", lowest, classes - 1);
  return "";
}

void require_classes(const RawLabels& labels, std::int64_t classes) {
  const std::string cause = unlike_classes(labels, classes);
  if (cause.empty()) return;
  const bool are_numbers = labels.names.empty() || parse_amount(labels.names.front());
  const std::string message = fmt::format(
      "{}; {}name the right column with dataset.columns.label, or set dataset.task=multiclass if they are classes{}",
      cause, are_numbers ? "set dataset.task=regression if they are amounts, " : "",
      labels.names.empty() ? ", with any code for no label in dataset.unlabelled" : "");
  if (!labels.are_settled) throw InputError({labels.origin}, message);
  if (!labels.origin.empty()) spdlog::warn("{}: {}", labels.origin, message);
}

}  // namespace

void warn_of_large_targets(const Dataset& dataset) {
  constexpr double kTooLarge = 1000;
  double squares = 0;
  double count = 0;
  for (const float value : dataset.labels) {
    if (std::isnan(value)) continue;
    squares += static_cast<double>(value) * value;
    ++count;
  }
  if (squares <= kTooLarge * kTooLarge * count) return;
  spdlog::warn(
      "the targets have typical values as large as {:.3g}, which training approaches slowly from 0; set "
      "dataset.scale_targets=true",
      std::sqrt(squares / count));
}

void check_labels(const RawLabels& labels, const DataSchema& schema, const ReadRequest& request) {
  if (schema.task == LabelKind::multiclass && !request.options.task && request.trained.outputs == 0)
    require_classes(labels, schema.outputs);
}

}  // namespace graft
