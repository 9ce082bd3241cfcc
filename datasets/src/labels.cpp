#include "labels.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include <graft/core/text.hpp>

#include "array_store.hpp"
#include "cell_numbers.hpp"

namespace graft {
namespace {

constexpr char kBetweenLabels = '|';

Location place_of(const RawLabels& labels, std::int64_t row) {
  return {labels.origin, labels.lines.empty() ? 0 : labels.lines[row]};
}

[[noreturn]] void reject(const RawLabels& labels, std::int64_t at, const std::string& expected) {
  const std::int64_t row = at / labels.width;
  throw InputError(place_of(labels, row), fmt::format("the label{} is {}; expected {}",
                                                      labels.lines.empty() ? fmt::format(" at row {}", row) : "",
                                                      labels.values[at], expected));
}

std::vector<std::string> names_in(const std::string& text, bool several) {
  if (!several) return {text};
  std::vector<std::string> names;
  for (const auto& piece : std::views::split(text, kBetweenLabels)) {
    std::string name(piece.begin(), piece.end());
    name.erase(name.find_last_not_of(' ') + 1);
    if (!name.empty()) names.push_back(name.substr(name.find_first_not_of(' ')));
  }
  return names;
}

void warn_of_lookalikes(const RawLabels& labels) {
  std::map<std::string, std::string> spellings;
  for (const std::string& name : labels.names) {
    if (marks_no_value(name))
      spdlog::warn("{}: {} counts as a class; leave the cell empty for an unlabelled vertex", labels.origin,
                   quote(name));
    if (const auto [other, fresh] = spellings.emplace(lower_case(name), name); !fresh) {
      spdlog::warn("{}: {} and {} count as two classes", labels.origin, quote(other->second), quote(name));
      return;
    }
  }
}

bool is_one_hot(const RawLabels& labels) {
  for (auto row = labels.values.begin(); row != labels.values.end(); row += labels.width) {
    if (std::count(row, row + labels.width, 1.0F) > 1) return false;
  }
  return true;
}

Task decide_task(const RawLabels& labels, const ReadRequest& request) {
  const auto* const named = std::ranges::find(kTaskNames, request.options.task);
  if (named != kTaskNames.end()) return static_cast<Task>(named - kTaskNames.data());
  if (labels.task) return *labels.task;
  if (request.trained.outputs > 0) return request.trained.task;
  // A few odd values among whole numbers are more likely mistakes, which the task's own check then reports.
  std::int64_t balance = 0;
  for (const float value : labels.values)
    balance += std::isnan(value) || value == -1 ? 0 : (value == std::trunc(value) ? -1 : 1);
  if (balance > 0) return Task::regression;
  if (labels.width == 1) return Task::multiclass;
  if (std::ranges::all_of(labels.values, [](float value) { return !(value > 1); }) && is_one_hot(labels)) {
    throw InputError({labels.origin},
                     "no vertex has more than one of these labels, so they may be one-hot classes; set dataset.task to "
                     "multiclass or multilabel");
  }
  return Task::multilabel;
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
      throw InputError(place_of(labels, std::ssize(classes)),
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
void follow_names(const std::vector<std::string>& known, Task task, RawLabels& labels) {
  std::map<std::string, std::int64_t> positions;
  for (const std::string& name : known) positions.emplace(name, positions.size());
  if (labels.names.empty() ||
      !std::ranges::all_of(labels.names, [&](const std::string& name) { return positions.contains(name); }))
    return;
  const std::int64_t width = task == Task::multiclass ? 1 : std::ssize(known);
  std::vector<float> values(labels.values.size() / labels.width * width, NAN);
  for (std::int64_t at = 0; at < std::ssize(labels.values); ++at) {
    const float value = labels.values[at];
    if (task != Task::multiclass) {
      values[(at / labels.width * width) + positions[labels.names[at % labels.width]]] = value;
    } else if (!std::isnan(value)) {
      values[at] = static_cast<float>(positions[labels.names[static_cast<Index>(value)]]);
    }
  }
  labels = {labels.origin, width, std::move(values), known};
}

}  // namespace

void LabelTexts::add(const std::string& text, std::optional<double> number) {
  const auto [entry, fresh] = codes_.try_emplace(text, count_of(texts_));
  if (fresh) texts_.push_back({text, number, count_of(rows_)});
  rows_.push_back(entry->second);
}

void LabelTexts::finish(RawLabels& labels, const std::string& task) const {
  const bool several = task == "multilabel";
  const auto word =
      std::ranges::find_if(texts_, [](const Text& text) { return !text.number && !marks_no_value(text.text); });
  labels.width = 1;
  if (word == texts_.end()) {
    for (const Index code : rows_) labels.values.push_back(static_cast<float>(texts_[code].number.value_or(NAN)));
    return;
  }
  const auto is_unlabelled = [](const Text& text) {
    return text.text.empty() || text.number == -1 || std::isnan(text.number.value_or(0));
  };
  const auto numbers =
      std::ranges::count_if(rows_, [&](Index code) { return texts_[code].number && !is_unlabelled(texts_[code]); });
  const auto words =
      std::ranges::count_if(rows_, [&](Index code) { return !texts_[code].number && !is_unlabelled(texts_[code]); });
  if (task == "regression" || (task == "auto" && numbers > words)) {
    throw InputError(
        place_of(labels, word->first_row),
        fmt::format(
            "the label {} is not a number; correct it, or set dataset.task=multiclass if the labels are class names",
            quote(word->text)));
  }
  std::map<std::string, Index> classes;
  for (const Text& text : texts_) {
    if (is_unlabelled(text)) continue;
    if (task == "auto" && text.text.find(kBetweenLabels) != std::string::npos) {
      throw InputError(
          place_of(labels, text.first_row),
          fmt::format("the label {} may be one name or several; set dataset.task to multiclass or multilabel",
                      quote(text.text)));
    }
    if (several && text.text.find_first_of(",;") != std::string::npos)
      throw InputError(
          place_of(labels, text.first_row),
          fmt::format("the labels are {}; put | between several, and no comma or semicolon in one", quote(text.text)));
    for (const std::string& name : names_in(text.text, several)) classes.emplace(name, 0);
  }
  if (classes.empty() || std::ssize(classes) > kMaxClasses) {
    throw InputError(
        {labels.origin},
        fmt::format("the labels have {} different names and Graft takes 1 to {}; check dataset.columns.label",
                    classes.size(), kMaxClasses));
  }
  constexpr std::size_t kAlwaysPlausible = 1024;
  if (several && classes.size() > std::max(kAlwaysPlausible, rows_.size() / 10))
    throw InputError(
        {labels.origin},
        fmt::format(
            "{} vertices have {} different labels, which look like names of their own; check dataset.columns.label",
            rows_.size(), classes.size()));
  for (auto& [name, index] : classes) {
    index = count_of(labels.names);
    labels.names.push_back(name);
  }
  warn_of_lookalikes(labels);
  labels.task = several ? Task::multilabel : Task::multiclass;
  labels.width = several ? std::ssize(classes) : 1;
  for (const Index code : rows_) {
    const std::size_t row = labels.values.size();
    labels.values.resize(row + labels.width, is_unlabelled(texts_[code]) ? NAN : 0);
    if (is_unlabelled(texts_[code])) continue;
    for (const std::string& name : names_in(texts_[code].text, several))
      labels.values[row + (several ? classes[name] : 0)] = several ? 1 : static_cast<float>(classes[name]);
  }
}

void interpret_labels(RawLabels labels, const ReadRequest& request, Dataset& dataset) {
  Vocabulary& vocabulary = dataset.info.vocabulary;
  const Task task = vocabulary.task = decide_task(labels, request);
  if (labels.task == Task::multiclass && !labels.names.empty() && task != Task::multiclass)
    throw InputError(
        {labels.origin},
        fmt::format("the labels are class names, and dataset.task is {}; leave it at auto", name_of(task)));
  if (std::ssize(labels.names) > kMaxClasses || (!labels.names.empty() && std::ssize(labels.names) != labels.width &&
                                                 (labels.width > 1 || task != Task::multiclass))) {
    throw InputError({labels.origin},
                     fmt::format("there are {} columns of labels and {} class names; give one name for each",
                                 labels.width, labels.names.size()));
  }
  vocabulary.outputs = task == Task::multiclass ? check_classes(labels) : labels.width;
  if (task == Task::multilabel) require_binary(labels);
  const auto infinite = std::ranges::find_if(labels.values, [](float value) { return std::isinf(value); });
  if (infinite != labels.values.end())
    reject(labels, infinite - labels.values.begin(), "a finite float32, or NaN for none");
  if (task == request.trained.task) {
    follow_names(request.trained.output_names, task, labels);
    if (!labels.names.empty()) vocabulary.outputs = std::ssize(labels.names);
    if (labels.names.empty() && task == Task::multiclass)
      vocabulary.outputs = std::max(vocabulary.outputs, request.trained.outputs);
  }
  vocabulary.output_names = std::move(labels.names);
  dataset.labels = std::move(labels.values);
}

}  // namespace graft
