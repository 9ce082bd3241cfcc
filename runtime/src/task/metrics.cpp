#include "runtime/src/task/metrics.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/src/kernels/loss.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

double sum_of(const std::vector<double>& values) { return std::reduce(values.begin(), values.end()); }

std::optional<double> mean_of(const std::vector<double>& values) {
  return values.empty() ? std::nullopt : std::optional(sum_of(values) / static_cast<double>(values.size()));
}

double f1(double hits, double predicted, double actual) { return hits == 0 ? 0 : 2 * hits / (predicted + actual); }

/// The chance that a random positive scores above a random negative; ties count half.
std::optional<double> roc_auc(const Evidence& evidence, std::size_t column, std::size_t width) {
  std::vector<std::pair<float, bool>> ranked;
  for (std::size_t at = column; at < evidence.scores.size(); at += width) {
    if (std::isnan(evidence.scores[at])) return {};
    if (!std::isnan(evidence.truths[at])) ranked.emplace_back(evidence.scores[at], evidence.truths[at] != 0);
  }
  std::ranges::sort(ranked);
  double wins = 0;
  double negatives = 0;
  double tied_negatives = 0;
  for (std::size_t i = 0; i < ranked.size(); ++i) {
    if (i > 0 && ranked[i].first != ranked[i - 1].first) tied_negatives = 0;
    if (ranked[i].second) {
      wins += negatives - (tied_negatives / 2);
    } else {
      ++negatives;
      ++tied_negatives;
    }
  }
  const double pairs = negatives * (static_cast<double>(ranked.size()) - negatives);
  return pairs == 0 ? std::nullopt : std::optional(wins / pairs);
}

void observe_labels(std::span<const float> scores, const float* labels, Task task, Evidence& evidence) {
  bool all_right = true;
  for (std::size_t column = 0; column < scores.size(); ++column) {
    if (std::isnan(labels[column])) continue;
    if (task == Task::regression) {
      evidence.squared_errors[column] += std::pow(static_cast<double>(scores[column]) - labels[column], 2);
      ++evidence.actual[column];
      continue;
    }
    const double predicted = scores[column] > 0 ? 1 : 0;
    evidence.hits[column] += predicted * labels[column];
    evidence.predicted[column] += predicted;
    evidence.actual[column] += labels[column];
    all_right = all_right && predicted == labels[column];
  }
  evidence.correct += all_right ? 1 : 0;
}

std::vector<std::string> default_metrics(const Vocabulary& vocabulary) {
  if (vocabulary.task == Task::regression) return {"rmse"};
  if (vocabulary.task == Task::multilabel) return {"micro_f1", "macro_f1", "roc_auc"};
  if (vocabulary.outputs == 2) return {"accuracy", "micro_f1", "macro_f1", "roc_auc"};
  return {"accuracy", "micro_f1", "macro_f1"};
}

}  // namespace

Evidence& Evidence::operator+=(const Evidence& other) {
  for (const auto count : {&Evidence::rows, &Evidence::correct, &Evidence::loss}) this->*count += other.*count;
  for (const auto counts : {&Evidence::hits, &Evidence::predicted, &Evidence::actual, &Evidence::squared_errors}) {
    (this->*counts).resize(std::max((this->*counts).size(), (other.*counts).size()));
    std::ranges::transform(other.*counts, this->*counts, (this->*counts).begin(), std::plus());
  }
  scores.insert(scores.end(), other.scores.begin(), other.scores.end());
  truths.insert(truths.end(), other.truths.begin(), other.truths.end());
  return *this;
}

std::string figure_name(Split split, const std::string& metric) {
  return std::array{"train_", "val_", "test_"}[split] + metric;
}

bool lower_is_better(const std::string& metric) { return metric == "rmse" || metric == "loss"; }

Metrics::Metrics(std::vector<std::string> names, const DatasetInfo& info) : info_(&info) {
  const Task task = info.vocabulary.task;
  if (names.empty()) names = default_metrics(info.vocabulary);
  if (task == Task::multiclass) names.emplace_back("accuracy");
  for (const std::string& name : names) {
    if (name != "loss" && (name == "rmse") != (task == Task::regression))
      throw InputError(
          fmt::format("train.metrics has {}, and the task is {}; remove it, or set dataset.task", name, name_of(task)));
    if (!has(name)) names_.push_back(name);
  }
}

bool Metrics::has(std::string_view name) const { return std::ranges::find(names_, name) != names_.end(); }

void Metrics::warn_if_blind() const {
  constexpr double kOverwhelmingShare = 0.95;
  const DatasetInfo& info = *info_;
  const auto has_both_sides = [&](Split split) {
    return !std::ranges::equal(info.class_sizes[split], info.class_labelled[split],
                               [](std::int64_t size, std::int64_t labelled) { return size == 0 || size == labelled; });
  };
  for (const Split split : {kValidation, kTest}) {
    if (!has("roc_auc") || info.split_sizes[split] == 0 || has_both_sides(split)) continue;
    const bool decides = split == kValidation && names_.front() == "roc_auc";
    spdlog::warn("the {} split has only one class, so it has no roc_auc{}; give it vertices of another class{}",
                 name_of(split), decides ? ", the last epoch counts as the best, and train.patience stops nothing" : "",
                 decides ? ", or set train.metrics=loss" : "");
  }

  const bool counts_hits = names_.front() == "accuracy" || names_.front() == "micro_f1";
  if (info.vocabulary.task != Task::multiclass || !counts_hits || !has_both_sides(kValidation)) return;
  const double share = static_cast<double>(std::ranges::max(info.class_sizes[kValidation])) /
                       static_cast<double>(info.split_sizes[kValidation]);
  if (share < kOverwhelmingShare) return;
  spdlog::warn(
      "{} of the validation split is one class, so {} may call an epoch the best that predicts nothing else; set "
      "train.metrics=macro_f1 train.class_weights=balanced",
      percent_text(share), names_.front());
}

void Metrics::observe_class(std::span<const float> scores, Index label, bool ranks, Evidence& evidence) const {
  const Index best = best_class(scores);
  ++evidence.predicted[best];
  ++evidence.actual[label];
  if (best == label) {
    ++evidence.hits[label];
    ++evidence.correct;
  }
  if (!ranks) return;
  // Each class against the rest. Log-odds rank as probabilities do, and are not rounded to 1.
  const auto term = [&](Index column) { return std::exp(static_cast<double>(scores[column]) - scores[best]); };
  double others = 0;
  for (Index column = 0; column < info_->vocabulary.outputs; ++column) others += column == best ? 0 : term(column);
  for (Index column = info_->vocabulary.outputs == 2 ? 1 : 0; column < info_->vocabulary.outputs; ++column) {
    const double rest = column == best ? others : 1 + (others - term(column));
    evidence.scores.push_back(static_cast<float>(static_cast<double>(scores[column]) - scores[best] - std::log(rest)));
    evidence.truths.push_back(column == label ? 1 : 0);
  }
}

Evidence Metrics::observe(ConstMatrix scores, const Supervision& supervision, Split split) const {
  const Task task = info_->vocabulary.task;
  const bool ranks = split != kTrain && has("roc_auc");
  const ConstMatrix labels = supervision.label_rows();
  Evidence evidence;
  evidence.actual.resize(scores.width);
  (task == Task::regression ? evidence.squared_errors : evidence.hits).resize(scores.width);
  evidence.predicted = evidence.hits;
  for (std::int64_t row = 0; row < scores.rows; ++row) {
    if ((supervision.splits[row] & bit_of(split)) == 0) continue;
    const std::span own(scores.row(row), scores.row(row + 1));
    ++evidence.rows;
    if (task == Task::multiclass) {
      observe_class(own, static_cast<Index>(*labels.row(row)), ranks, evidence);
      continue;
    }
    observe_labels(own, labels.row(row), task, evidence);
    if (!ranks) continue;
    evidence.scores.insert(evidence.scores.end(), own.begin(), own.end());
    evidence.truths.insert(evidence.truths.end(), labels.row(row), labels.row(row + 1));
  }
  return evidence;
}

std::optional<double> Metrics::compute(const std::string& name, const Evidence& evidence, Split split) const {
  if (name == "loss") return split == kTrain ? std::nullopt : std::optional(evidence.loss);
  if (name == "accuracy") return evidence.correct / evidence.rows;

  if (name == "micro_f1") return f1(sum_of(evidence.hits), sum_of(evidence.predicted), sum_of(evidence.actual));
  std::vector<double> by_class;
  if (name == "rmse") {
    for (std::size_t c = 0; c < evidence.actual.size(); ++c) {
      if (evidence.actual[c] > 0) by_class.push_back(std::sqrt(evidence.squared_errors[c] / evidence.actual[c]));
    }
    return mean_of(by_class);
  }
  if (name == "macro_f1") {
    for (std::size_t c = 0; c < evidence.hits.size(); ++c) {
      if (info_->vocabulary.task == Task::multilabel || evidence.predicted[c] + evidence.actual[c] > 0)
        by_class.push_back(f1(evidence.hits[c], evidence.predicted[c], evidence.actual[c]));
    }
    return mean_of(by_class);
  }
  const std::size_t width = evidence.scores.size() / static_cast<std::size_t>(evidence.rows);
  for (std::size_t column = 0; column < width; ++column) {
    if (const auto area = roc_auc(evidence, column, width)) by_class.push_back(*area);
  }
  return mean_of(by_class);
}

void Metrics::report(const Evidence& evidence, Split split, std::vector<Figure>& figures) const {
  if (evidence.rows == 0) return;
  for (const std::string& name : names_) {
    if (const auto value = compute(name, evidence, split)) figures.push_back({figure_name(split, name), *value});
  }
}

}  // namespace graft
