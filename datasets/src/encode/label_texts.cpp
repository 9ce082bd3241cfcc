#include "datasets/src/encode/label_texts.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "core/src/config/override_text.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/table/cell_numbers.hpp"

namespace graft {
namespace {

constexpr char kBetweenLabels = '|';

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

}  // namespace

bool lists_all_unlabelled(const DatasetOptions& options) { return std::ranges::count(options.unlabelled, "") > 0; }

std::string unlabelled_text(const DatasetOptions& options, const std::string& value) {
  std::vector<std::string> values = options.unlabelled;
  values.push_back(value);
  return override_text("dataset.unlabelled", values);
}

void LabelTexts::add(const std::string& text, std::optional<double> number) {
  const auto [entry, fresh] = codes_.try_emplace(text, count_of(texts_));
  // Nan and Infinity parse as numbers, and may be names.
  if (fresh) texts_.push_back({text, std::isfinite(number.value_or(NAN)) ? number : std::nullopt, count_of(rows_)});
  rows_.push_back(entry->second);
}

/// A listed value is sought in its own letter case first, since Na and NA may be a class and a gap.
void LabelTexts::mark_listed(RawLabels& labels, const DatasetOptions& options) {
  for (const std::string& listed : options.unlabelled) {
    for (Text& text : texts_) {
      const bool matches = codes_.contains(listed) ? text.text == listed : lower_case(text.text) == lower_case(listed);
      if (!matches && !(text.number && text.number == parse_cell(listed))) continue;
      text.is_unlabelled = true;
      labels.unlabelled_found.insert(listed);
    }
  }
}

void LabelTexts::mark_missing_among_names(const RawLabels& labels, const DatasetOptions& options) {
  for (Text& text : texts_) {
    // As NumPy, pandas and R spell it.
    const bool is_nan = text.text == "nan" || text.text == "NaN";
    const bool marks_none = text.text.empty() || (!lists_all_unlabelled(options) && (is_nan || text.number == -1));
    if (text.is_unlabelled || !marks_none) continue;
    text.is_unlabelled = true;
    if (!is_nan) continue;
    spdlog::warn("{}: {} is taken for no label; {} silences this, and {} makes it a class", labels.origin,
                 quote(text.text), unlabelled_text(options, text.text), unlabelled_text(options, ""));
  }
}

void LabelTexts::finish(RawLabels& labels, const DatasetOptions& options) {
  const std::optional<LabelKind> task = options.task;
  const bool several = task == LabelKind::multilabel;
  mark_listed(labels, options);
  const auto word = std::ranges::find_if(
      texts_, [](const Text& text) { return !text.number && !text.is_unlabelled && !marks_no_value(text.text); });
  labels.width = 1;
  if (word == texts_.end()) {
    for (const Index code : rows_)
      labels.values.push_back(texts_[code].is_unlabelled ? NAN : static_cast<float>(texts_[code].number.value_or(NAN)));
    return;
  }

  mark_missing_among_names(labels, options);
  const auto numbers =
      std::ranges::count_if(rows_, [&](Index code) { return texts_[code].number && !texts_[code].is_unlabelled; });
  const auto words =
      std::ranges::count_if(rows_, [&](Index code) { return !texts_[code].number && !texts_[code].is_unlabelled; });
  if (task == LabelKind::regression || (!task && numbers > words)) {
    throw InputError(labels.place_of(word->first_row),
                     fmt::format("the label {} is not a number; correct it, or set {} if it means no label, or "
                                 "dataset.task=multiclass if the labels are class names",
                                 quote(word->text), unlabelled_text(options, word->text)));
  }

  std::map<std::string, Index> classes;
  for (const Text& text : texts_) {
    if (text.is_unlabelled) continue;
    if (!task && text.text.find(kBetweenLabels) != std::string::npos) {
      throw InputError(
          labels.place_of(text.first_row),
          fmt::format("the label {} may be one name or several; set dataset.task to multiclass or multilabel",
                      quote(text.text)));
    }
    if (several && text.text.find_first_of(",;") != std::string::npos)
      throw InputError(
          labels.place_of(text.first_row),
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
            "{} vertices have {} different labels, which is too many to be shared labels; check dataset.columns.label",
            rows_.size(), classes.size()));
  for (auto& [name, index] : classes) {
    index = count_of(labels.names);
    labels.names.push_back(name);
  }

  labels.task = several ? LabelKind::multilabel : LabelKind::multiclass;
  labels.width = several ? std::ssize(classes) : 1;
  for (const Index code : rows_) {
    const std::size_t row = labels.values.size();
    labels.values.resize(row + labels.width, texts_[code].is_unlabelled ? NAN : 0);
    if (texts_[code].is_unlabelled) continue;
    for (const std::string& name : names_in(texts_[code].text, several))
      labels.values[row + (several ? classes[name] : 0)] = several ? 1 : static_cast<float>(classes[name]);
  }
}

}  // namespace graft
