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
std::optional<double> roc_auc(const MetricCounts& counts, std::size_t column, std::size_t width) {
  std::vector<std::pair<float, bool>> ranked;
  for (std::size_t at = column; at < counts.scores.size(); at += width) {
    if (std::isnan(counts.scores[at])) return {};
    if (!std::isnan(counts.truths[at])) ranked.emplace_back(counts.scores[at], counts.truths[at] != 0);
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

std::vector<Metric> default_metrics(const DataSchema& schema) {
  if (schema.task == LabelKind::regression) return {Metric::rmse};
  if (schema.task == LabelKind::multilabel) return {Metric::micro_f1, Metric::macro_f1, Metric::roc_auc};
  if (schema.outputs == 2) return {Metric::accuracy, Metric::micro_f1, Metric::macro_f1, Metric::roc_auc};
  return {Metric::accuracy, Metric::micro_f1, Metric::macro_f1};
}

}  // namespace

Metrics::Metrics(std::vector<Metric> names, const DatasetInfo& info) : info_(&info) {
  const LabelKind task = info.schema.task;
  if (names.empty()) names = default_metrics(info.schema);
  if (task == LabelKind::multiclass) names.emplace_back(Metric::accuracy);
  for (const Metric name : names) {
    if (name != Metric::loss && (name == Metric::rmse) != (task == LabelKind::regression))
      throw InputError(fmt::format("train.metrics has {}, and the task is {}; remove it, or set dataset.task",
                                   name_of(name), name_of(task)));
    if (!has(name)) names_.push_back(name);
  }
}

bool Metrics::has(Metric name) const { return std::ranges::find(names_, name) != names_.end(); }

void Metrics::warn_if_blind() const {
  constexpr double kOverwhelmingShare = 0.95;
  const DatasetInfo& info = *info_;
  const auto has_both_sides = [&](Split split) {
    return !std::ranges::equal(info.class_sizes[split], info.class_labelled[split],
                               [](std::int64_t size, std::int64_t labelled) { return size == 0 || size == labelled; });
  };
  for (const Split split : {kValidation, kTest}) {
    if (!has(Metric::roc_auc) || info.split_sizes[split] == 0 || has_both_sides(split)) continue;
    const bool decides = split == kValidation && names_.front() == Metric::roc_auc;
    spdlog::warn("the {} split has only one class, so it has no roc_auc{}; give it vertices of another class{}",
                 name_of(split), decides ? ", the last epoch counts as the best, and train.patience stops nothing" : "",
                 decides ? ", or set train.metrics=loss" : "");
  }

  const bool counts_hits = names_.front() == Metric::accuracy || names_.front() == Metric::micro_f1;
  if (info.schema.task != LabelKind::multiclass || !counts_hits || !has_both_sides(kValidation)) return;
  const double share = static_cast<double>(std::ranges::max(info.class_sizes[kValidation])) /
                       static_cast<double>(info.split_sizes[kValidation]);
  if (share < kOverwhelmingShare) return;
  spdlog::warn(
      "{} of the validation split is one class, so {} may call an epoch the best that predicts nothing else; set "
      "train.metrics=macro_f1 train.class_weights=balanced",
      percent_text(share), name_of(names_.front()));
}

/// Each class against the rest. Log-odds rank as probabilities do, and are not rounded to 1.
void Metrics::add_log_odds(std::span<const float> scores, Index label, MetricCounts& counts) const {
  const Index best = best_class(scores);
  const auto term = [&](Index column) { return std::exp(static_cast<double>(scores[column]) - scores[best]); };
  double others = 0;
  for (Index column = 0; column < info_->schema.outputs; ++column) others += column == best ? 0 : term(column);
  for (Index column = info_->schema.outputs == 2 ? 1 : 0; column < info_->schema.outputs; ++column) {
    const double rest = column == best ? others : 1 + (others - term(column));
    counts.scores.push_back(static_cast<float>(static_cast<double>(scores[column]) - scores[best] - std::log(rest)));
    counts.truths.push_back(column == label ? 1 : 0);
  }
}

void Metrics::add_ranked(ConstMatrix scores, const Supervision& supervision, Split split, MetricCounts& counts) const {
  const ConstMatrix labels = supervision.label_rows();
  for (std::int64_t row = 0; row < scores.rows; ++row) {
    if ((supervision.splits[row] & bit_of(split)) == 0) continue;
    const std::span own(scores.row(row), scores.row(row + 1));
    if (info_->schema.task == LabelKind::multiclass) {
      add_log_odds(own, static_cast<Index>(*labels.row(row)), counts);
    } else {
      counts.scores.insert(counts.scores.end(), own.begin(), own.end());
      counts.truths.insert(counts.truths.end(), labels.row(row), labels.row(row + 1));
    }
  }
}

Later<MetricCounts> Metrics::observe(Device& device, ConstMatrix scores, const Supervision& supervision,
                                     Split split) const {
  const LossJob job{.scores = scores, .labels = supervision.label_rows(), .splits = supervision.splits, .split = split};
  const Later<PredictionCounts> pending = device.count_predictions(loss_kind_of(info_->schema.task), job);
  const Later<ConstMatrix> ranked = split != kTrain && has(Metric::roc_auc) ? device.fetch(scores) : nullptr;

  return [this, pending, ranked, &supervision, split] {
    PredictionCounts counted = pending();
    MetricCounts counts{.rows = counted.rows, .correct = counted.correct, .actual = std::move(counted.actual)};
    if (info_->schema.task == LabelKind::regression) {
      counts.squared_errors = std::move(counted.hits);
    } else {
      counts.hits = std::move(counted.hits);
      counts.predicted = std::move(counted.predicted);
    }
    if (ranked) add_ranked(ranked(), supervision, split, counts);
    return counts;
  };
}

std::optional<double> Metrics::compute(Metric name, const MetricCounts& counts, Split split) const {
  if (name == Metric::loss) return split == kTrain ? std::nullopt : std::optional(counts.loss);
  if (name == Metric::accuracy) return counts.correct / counts.rows;

  if (name == Metric::micro_f1) return f1(sum_of(counts.hits), sum_of(counts.predicted), sum_of(counts.actual));
  std::vector<double> by_class;
  if (name == Metric::rmse) {
    for (std::size_t c = 0; c < counts.actual.size(); ++c) {
      if (counts.actual[c] > 0) by_class.push_back(std::sqrt(counts.squared_errors[c] / counts.actual[c]));
    }
    return mean_of(by_class);
  }

  if (name == Metric::macro_f1) {
    for (std::size_t c = 0; c < counts.hits.size(); ++c) {
      if (info_->schema.task == LabelKind::multilabel || counts.predicted[c] + counts.actual[c] > 0)
        by_class.push_back(f1(counts.hits[c], counts.predicted[c], counts.actual[c]));
    }
    return mean_of(by_class);
  }
  const std::size_t width = counts.scores.size() / static_cast<std::size_t>(counts.rows);
  for (std::size_t column = 0; column < width; ++column) {
    if (const auto area = roc_auc(counts, column, width)) by_class.push_back(*area);
  }
  return mean_of(by_class);
}

void Metrics::report(const MetricCounts& counts, Split split, std::vector<Figure>& figures) const {
  if (counts.rows == 0) return;
  for (const Metric name : names_) {
    if (const auto value = compute(name, counts, split)) figures.push_back({figure_name(split, name), *value});
  }
}

}  // namespace graft
