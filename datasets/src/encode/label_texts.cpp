#include "datasets/src/encode/label_texts.hpp"

#include <spdlog/fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "core/src/config/override_text.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/encode/column_kinds.hpp"
#include "datasets/src/table/cell_ids.hpp"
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
  ++texts_[entry->second].rows;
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
  std::vector<std::string_view> all(texts_.size());
  std::ranges::transform(texts_, all.begin(), [](const Text& text) { return std::string_view(text.text); });
  const bool has_codes = has_two_letter_codes(all);
  const auto is_null = [&](const std::string& text) {
    if (options.text.spelling == Spelling::exact) return text == "nan" || text == "NaN";
    return is_missing_category(text, Spelling::usual) && !(text == "NA" && has_codes);
  };
  for (Text& text : texts_) {
    const bool marks_none =
        text.text.empty() || (!lists_all_unlabelled(options) && (is_null(text.text) || text.number == -1));
    if (text.is_unlabelled || !marks_none) continue;
    text.is_unlabelled = true;
    if (text.text.empty() || text.number) continue;
    spdlog::warn("{}: {} is taken for no label; {} silences this, and {} makes it a class", labels.origin,
                 quote(text.text), unlabelled_text(options, text.text), unlabelled_text(options, ""));
  }
}

/// Either reading of such a label would go unnoticed if it were the wrong one.
void LabelTexts::ask_of_doubtful(const RawLabels& labels, const DatasetOptions& options, bool are_names) const {
  static const std::set<std::string> gaps{"unknown", "unk", "unlabelled", "unlabeled", "missing", "undefined", "?"};
  if (lists_all_unlabelled(options) || options.text.spelling == Spelling::exact) return;
  const auto is_class_index = [](const Text& text) {
    return !text.number || text.is_unlabelled || (*text.number >= -1 && *text.number == std::trunc(*text.number));
  };
  const bool are_classes =
      options.task ? options.task == LabelKind::multiclass : std::ranges::all_of(texts_, is_class_index);
  for (const Text& text : texts_) {
    const bool is_doubtful =
        are_names ? text.text == "None" || gaps.contains(lower_case(text.text)) : are_classes && text.number == -1;
    if (text.is_unlabelled || !is_doubtful) continue;
    throw InputError(
        labels.place_of(text.first_row),
        fmt::format(
            "the label {} may be a class, or mean that the vertex has none; set {} if it is a class, and {} if not",
            quote(text.text), unlabelled_text(options, ""), unlabelled_text(options, text.text)));
  }
}

/// Names that differ only in letter case and the like get the spelling that most rows have.
void LabelTexts::spell_alike(bool several, ReadingLog& log) {
  std::unordered_map<std::string, std::int64_t> counts;
  for (const Text& text : texts_) {
    for (const std::string& name : text.is_unlabelled ? std::vector<std::string>() : names_in(text.text, several))
      counts[name] += text.rows;
  }
  const auto commonest = commonest_spellings(counts);
  std::set<std::string> merged;
  for (Text& text : texts_) {
    if (text.is_unlabelled) continue;
    std::vector<std::string> names = names_in(text.text, several);
    for (std::string& name : names) {
      if (const std::string& usual = commonest.at(plain_spelling(name)); usual != name)
        merged.insert(std::exchange(name, usual));
    }
    text.text = fmt::to_string(fmt::join(names, std::string(1, kBetweenLabels)));
  }
  if (!merged.empty())
    log.choose({"dataset.text.spelling", "usual",
                fmt::format("the labels {} are other spellings of a class",
                            quote_some(std::vector(merged.begin(), merged.end())))});
}

/// Were -1 no label, there would be only one class.
bool LabelTexts::take_signs(RawLabels& labels, const DatasetOptions& options) const {
  const auto is_sign = [](const Text& text) { return std::abs(text.number.value_or(1)) == 1; };
  if (options.task.value_or(LabelKind::multiclass) != LabelKind::multiclass || !options.unlabelled.empty() ||
      !std::ranges::all_of(texts_, is_sign))
    return false;
  labels.names = {"-1", "1"};
  for (const Index code : rows_)
    labels.values.push_back(static_cast<float>((texts_[code].number.value_or(NAN) + 1) / 2));
  return true;
}

void LabelTexts::finish(RawLabels& labels, const ReadRequest& request) {
  const DatasetOptions& options = request.options;
  // Weights know their classes, and arrays are taken as given.
  const bool may_ask = !request.has_trained_schema() && request.required != Requires::features && !labels.lines.empty();
  const std::optional<LabelKind> task = options.task;
  const bool several = task == LabelKind::multilabel;
  mark_listed(labels, options);
  const auto word = std::ranges::find_if(
      texts_, [](const Text& text) { return !text.number && !text.is_unlabelled && !marks_no_value(text.text); });
  labels.width = 1;
  if (word == texts_.end() && request.labels_pairs && take_signs(labels, options)) return;
  if (word == texts_.end()) {
    if (may_ask) ask_of_doubtful(labels, options, false);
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

  if (may_ask) ask_of_doubtful(labels, options, true);
  if (options.text.spelling == Spelling::usual) spell_alike(several, *request.log);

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
