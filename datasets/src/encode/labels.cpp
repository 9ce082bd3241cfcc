#include "datasets/src/encode/labels.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/src/util/text.hpp"
#include "datasets/src/data/array_store.hpp"
#include "datasets/src/encode/label_checks.hpp"
#include "datasets/src/encode/label_texts.hpp"
#include "datasets/src/table/cell_numbers.hpp"

namespace graft {
namespace {

[[noreturn]] void reject(const RawLabels& labels, std::int64_t at, const std::string& expected) {
  const std::int64_t row = at / labels.width;
  throw InputError(labels.place_of(row), fmt::format("the label{} is {}; expected {}",
                                                     labels.lines.empty() ? fmt::format(" at row {}", row) : "",
                                                     labels.values[at], expected));
}

/// Takes the values of dataset.unlabelled out of labels that no reader has seen as text.
void drop_unlabelled(RawLabels& labels, const DatasetOptions& options) {
  const bool count_names = labels.width == 1 && !labels.names.empty();
  for (const std::string& listed : options.unlabelled) {
    const auto name = std::ranges::find(labels.names, listed);
    if (count_names && name == labels.names.end()) continue;
    const auto dropped = static_cast<float>(count_names ? static_cast<double>(name - labels.names.begin())
                                                        : parse_cell(listed).value_or(NAN));
    for (float& value : labels.values) {
      if (value == dropped) {
        value = NAN;
        labels.unlabelled_found.insert(listed);
      } else if (count_names && value > dropped) {
        --value;
      }
    }
    if (count_names) labels.names.erase(name);
  }

  if (labels.are_settled || options.inherited.contains("dataset.unlabelled")) return;
  for (const std::string& listed : options.unlabelled) {
    if (!listed.empty() && !labels.unlabelled_found.contains(listed))
      spdlog::warn("{}: dataset.unlabelled has {}, and no label is that; check its spelling", labels.origin,
                   quote(listed));
  }
}

/// Beside a value that means no label, whole numbers are codes and not indices: 1, 2 and unknown make two classes.
void name_by_numbers(RawLabels& labels, const ReadRequest& request) {
  const bool weights_count_from_zero = request.trained.outputs > 0 && request.trained.output_names.empty();
  if (request.options.unlabelled.empty() || labels.width > 1 || !labels.names.empty() || weights_count_from_zero ||
      labels.are_settled)
    return;
  if (!lists_all_unlabelled(request.options)) std::ranges::replace(labels.values, -1.0F, NAN);
  std::set<float> distinct;
  for (const float value : labels.values) {
    if (std::isnan(value)) continue;
    distinct.insert(value);
    if (!is_index_below(std::abs(value), 1 << 24) || std::ssize(distinct) > kMaxClasses) return;
  }

  const std::vector<float> codes(distinct.begin(), distinct.end());
  if (codes.empty() ||
      (request.trained.outputs == 0 && codes.front() == 0 && codes.back() + 1 == static_cast<float>(codes.size())))
    return;
  for (const float code : codes) labels.names.push_back(fmt::to_string(static_cast<std::int64_t>(code)));
  for (float& value : labels.values) {
    if (!std::isnan(value)) value = static_cast<float>(std::ranges::lower_bound(codes, value) - codes.begin());
  }
}

bool is_one_hot(const RawLabels& labels) {
  for (auto row = labels.values.begin(); row != labels.values.end(); row += labels.width) {
    if (std::count(row, row + labels.width, 1.0F) > 1) return false;
  }
  return true;
}

LabelKind decide_task(const RawLabels& labels, const ReadRequest& request) {
  if (request.options.task) return *request.options.task;
  if (labels.task) return *labels.task;
  if (request.trained.outputs > 0) return request.trained.task;
  // A few odd values among whole numbers are more likely mistakes, which the task's own check then reports.
  std::int64_t balance = 0;
  for (const float value : labels.values)
    balance += std::isnan(value) || value == -1 ? 0 : (value == std::trunc(value) ? -1 : 1);
  if (balance > 0) return LabelKind::regression;
  if (labels.width == 1) return LabelKind::multiclass;
  if (std::ranges::all_of(labels.values, [](float value) { return !(value > 1); }) && is_one_hot(labels)) {
    throw InputError({labels.origin},
                     "no vertex has more than one of these labels, so they may be one-hot classes; set dataset.task to "
                     "multiclass or multilabel");
  }
  return LabelKind::multilabel;
}

void require_binary(RawLabels& labels) {
  if (std::ranges::count(labels.values, -1) > 0 && std::ranges::count(labels.values, 0) == 0)
    throw InputError({labels.origin},
                     "the labels have -1, which means unlabelled, and no 0; write 0 where a vertex lacks a label");
  for (std::int64_t at = 0; at < std::ssize(labels.values); ++at) {
    float& value = labels.values[at];
    if (value == -1) value = NAN;
    if (!std::isnan(value) && value != 0 && value != 1)
      reject(labels, at, "0 or 1, or -1 for none; for other numbers set dataset.task=regression");
  }
}

void collapse_one_hot(RawLabels& labels) {
  require_binary(labels);
  std::vector<float> classes;
  for (auto row = labels.values.begin(); row != labels.values.end(); row += labels.width) {
    const auto end = row + labels.width;
    if (std::count(row, end, 1.0F) > 1) {
      throw InputError(labels.place_of(std::ssize(classes)),
                       fmt::format("vertex {} has several labels; set dataset.task=multilabel", classes.size()));
    }
    const auto one = std::find(row, end, 1.0F);
    classes.push_back(one == end ? NAN : static_cast<float>(one - row));
  }
  labels.values = std::move(classes);
  labels.width = 1;
}

/// Returns the number of classes.
std::int64_t check_classes(RawLabels& labels) {
  std::int64_t classes = std::max(labels.width > 1 ? labels.width : 0, std::ssize(labels.names));
  if (labels.width > 1) collapse_one_hot(labels);
  const std::int64_t limit = labels.names.empty() ? kMaxClasses : std::ssize(labels.names);
  for (std::int64_t at = 0; at < std::ssize(labels.values); ++at) {
    float& value = labels.values[at];
    if (value == -1) value = NAN;
    if (std::isnan(value)) continue;
    if (!is_index_below(value, limit))
      reject(labels, at,
             fmt::format("a class index in [0, {}), or -1 for none; for other numbers set dataset.task=regression",
                         limit));
    classes = std::max(classes, static_cast<std::int64_t>(value) + 1);
  }
  return classes;
}

/// Where the weights know all of these names, puts the labels in their order.
void follow_names(const ReadRequest& request, RawLabels& labels) {
  const std::vector<std::string>& known = request.trained.output_names;
  const LabelKind task = request.trained.task;
  const Spelling spelling = request.options.text.spelling;
  std::map<std::string, std::int64_t> positions;
  for (const std::string& name : known) positions.emplace(name, positions.size());
  if (labels.names.empty() || known.empty()) return;
  for (std::int64_t position = 0; spelling == Spelling::usual && position < std::ssize(known); ++position)
    positions.emplace(plain_spelling(known[position]), position);
  std::vector<std::int64_t> places;
  for (const std::string& name : labels.names) {
    const auto found =
        positions.find(positions.contains(name) || spelling == Spelling::exact ? name : plain_spelling(name));
    if (found != positions.end()) places.push_back(found->second);
  }
  if (places.size() < labels.names.size() && request.only_evaluates && task != LabelKind::regression)
    throw InputError({labels.origin}, fmt::format("the labels are {}, and the weights were trained on {}; give them "
                                                  "those names, or list the others in dataset.unlabelled",
                                                  quote_some(labels.names), quote_some(known)));
  if (places.size() < labels.names.size()) {
    spdlog::warn("{}: the labels are {}, and the weights were trained on {}; their outputs take the new names in order",
                 labels.origin, quote_some(labels.names), quote_some(known));
    return;
  }

  const std::int64_t width = task == LabelKind::multiclass ? 1 : std::ssize(known);
  std::vector<float> values(labels.values.size() / labels.width * width, NAN);
  for (std::int64_t at = 0; at < std::ssize(labels.values); ++at) {
    const float value = labels.values[at];
    if (task != LabelKind::multiclass) {
      values[(at / labels.width * width) + places[at % labels.width]] = value;
    } else if (!std::isnan(value)) {
      values[at] = static_cast<float>(places[static_cast<Index>(value)]);
    }
  }
  labels = {labels.origin, width, std::move(values), known};
}

}  // namespace

TargetScale fit_target_scale(const Dataset& dataset) {
  const std::int64_t width = dataset.info.label_width();
  TargetScale scale{std::vector<double>(width), std::vector<double>(width)};
  std::vector<double> counts(width);
  for (std::int64_t at = 0; at < std::ssize(dataset.labels); ++at) {
    if (std::isnan(dataset.labels[at]) || (dataset.splits[at / width] & bit_of(kTrain)) == 0) continue;
    const double step = dataset.labels[at] - scale.means[at % width];
    scale.means[at % width] += step / ++counts[at % width];
    scale.deviations[at % width] += step * (dataset.labels[at] - scale.means[at % width]);
  }
  std::ranges::transform(scale.deviations, counts, scale.deviations.begin(),
                         [](double squares, double count) { return squares > 0 ? std::sqrt(squares / count) : 1; });
  return scale;
}

void interpret_labels(RawLabels labels, const ReadRequest& request, Dataset& dataset) {
  DataSchema& schema = dataset.info.schema;
  request.log->use({"unlabelled"});
  drop_unlabelled(labels, request.options);
  const LabelKind task = schema.task = decide_task(labels, request);
  if (labels.task == LabelKind::multiclass && !labels.names.empty() && task != LabelKind::multiclass)
    throw InputError(
        {labels.origin},
        fmt::format("the labels are class names, and dataset.task is {}; leave it at auto", name_of(task)));
  if (std::ssize(labels.names) > kMaxClasses || (!labels.names.empty() && std::ssize(labels.names) != labels.width &&
                                                 (labels.width > 1 || task != LabelKind::multiclass))) {
    throw InputError({labels.origin},
                     fmt::format("there are {} columns of labels and {} class names; give one name for each",
                                 labels.width, labels.names.size()));
  }

  if (task == LabelKind::multiclass) name_by_numbers(labels, request);
  schema.outputs = task == LabelKind::multiclass ? check_classes(labels) : labels.width;
  if (task == LabelKind::multilabel) require_binary(labels);
  const auto infinite = std::ranges::find_if(labels.values, [](float value) { return std::isinf(value); });
  if (infinite != labels.values.end())
    reject(labels, infinite - labels.values.begin(), "a finite float32, or NaN for none");
  if (request.required != Requires::features) check_labels(labels, schema, request);
  if (task == request.trained.task) {
    follow_names(request, labels);
    if (!labels.names.empty()) schema.outputs = std::ssize(labels.names);
    if (labels.names.empty() && task == LabelKind::multiclass)
      schema.outputs = std::max(schema.outputs, request.trained.outputs);
  }
  schema.output_names = std::move(labels.names);
  dataset.labels = std::move(labels.values);
}

}  // namespace graft
