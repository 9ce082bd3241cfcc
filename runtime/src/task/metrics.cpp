#include "runtime/src/task/metrics.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/src/kernels/loss.hpp"
#include "core/src/util/text.hpp"
#include "runtime/src/task/ranking.hpp"

namespace graft {
namespace {

double sum_of(const std::vector<double>& values) { return std::reduce(values.begin(), values.end()); }

std::optional<double> mean_of(const std::vector<double>& values) {
  return values.empty() ? std::nullopt : std::optional(sum_of(values) / static_cast<double>(values.size()));
}

Retrieval retrieval_of(const MetricCounts& counts, std::size_t output) {
  return {counts.hits[output], counts.predicted[output], counts.actual[output]};
}

void add_absolute_errors(ConstMatrix scores, const Supervision& supervision, Split split, MetricCounts& counts) {
  counts.absolute_errors.resize(scores.width);
  const ConstMatrix labels = supervision.label_rows();
  for (std::int64_t row = 0; row < scores.rows; ++row) {
    for (std::int64_t column = 0; (supervision.splits[row] & bit_of(split)) != 0 && column < scores.width; ++column) {
      if (const float label = labels.row(row)[column]; !std::isnan(label))
        counts.absolute_errors[column] += std::abs(scores.row(row)[column] - label);
    }
  }
}

Index find_positive_class(const std::string& name, const DataSchema& schema) {
  if (name.empty()) return static_cast<Index>(schema.thresholds.positive_class);
  if (!schema.has_two_classes())
    throw InputError("train.positive_class is set, and the labels are not two classes; remove it");
  for (const Index output : {0, 1}) {
    if (schema.output_name(output) == name) return output;
  }
  throw InputError(fmt::format("train.positive_class is {}; expected {} or {}", quote(name),
                               quote(schema.output_name(0)), quote(schema.output_name(1))));
}

}  // namespace

std::vector<Metric> default_metrics(const DataSchema& schema) {
  if (schema.task == LabelKind::regression) return {Metric::rmse};
  if (schema.task == LabelKind::multilabel) return {Metric::micro_f1, Metric::macro_f1, Metric::roc_auc};
  if (schema.outputs == 2) return {Metric::accuracy, Metric::micro_f1, Metric::macro_f1, Metric::roc_auc};
  return {Metric::accuracy, Metric::micro_f1, Metric::macro_f1};
}

std::vector<Metric> suitable_metrics(const DataSchema& schema) {
  constexpr std::int64_t kMostRanked = 128;  // all their scores go to rank 0
  if (schema.task == LabelKind::regression) return {Metric::rmse, Metric::mae, Metric::loss};
  if (schema.is_link()) return {Metric::roc_auc, Metric::average_precision, Metric::loss};
  std::vector<Metric> metrics{Metric::accuracy,  Metric::micro_f1, Metric::macro_f1,
                              Metric::precision, Metric::recall,   Metric::loss};
  if (schema.outputs <= kMostRanked) metrics.insert(metrics.end() - 1, {Metric::roc_auc, Metric::average_precision});
  return metrics;
}

Metrics::Metrics(const TrainOptions& options, const DatasetInfo& info)
    : info_(&info), positive_(find_positive_class(options.positive_class, info.schema)) {
  std::vector<Metric> names = options.metrics;
  const LabelKind task = info.schema.task;
  if (names.empty()) names = default_metrics(info.schema);
  if (task == LabelKind::multiclass) names.emplace_back(Metric::accuracy);
  for (const Metric name : names) {
    if (name.ranks_targets() || (name != Metric::loss && name.is_error() != (task == LabelKind::regression)))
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
    const Metric ranked = names_.front() == Metric::average_precision ? names_.front() : Metric::roc_auc;
    if (!has(ranked) || info.split_sizes[split] == 0 || has_both_sides(split)) continue;
    const bool decides = split == kValidation && names_.front() == ranked;
    spdlog::warn("the {} split has only one class, so it has no {}{}; give it vertices of another class{}",
                 name_of(split), name_of(ranked),
                 decides ? ", the last epoch counts as the best, and train.patience stops nothing" : "",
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
  for (Index column = 0; column < info_->schema.outputs; ++column) {
    if (info_->schema.has_two_classes() && column != positive_) continue;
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

void Metrics::add_confusion(ConstMatrix scores, const Supervision& supervision, Split split,
                            MetricCounts& counts) const {
  constexpr std::int64_t kMostClasses = 256;
  const std::int64_t classes = info_->schema.outputs;
  if (info_->schema.task != LabelKind::multiclass || classes > kMostClasses) return;
  counts.confusion.resize(classes * classes);
  for (std::int64_t row = 0; row < scores.rows; ++row) {
    if ((supervision.splits[row] & bit_of(split)) != 0)
      ++counts.confusion[(static_cast<Index>(supervision.labels[row]) * classes) +
                         best_class({scores.row(row), scores.row(row + 1)})];
  }
}

bool Metrics::ranks(Split split, Counting counting) const {
  const bool is_asked = has(Metric::roc_auc) || has(Metric::average_precision);
  if (counting == Counting::for_metrics) return is_asked && split != kTrain;
  return is_asked || info_->schema.has_two_classes() || info_->schema.task == LabelKind::multilabel;
}

Later<MetricCounts> Metrics::observe(Device& device, ConstMatrix scores, const Supervision& supervision, Split split,
                                     Counting counting) const {
  const LossJob job{.scores = scores, .labels = supervision.label_rows(), .splits = supervision.splits, .split = split};
  const Later<PredictionCounts> pending = device.count_predictions(loss_kind_of(info_->schema.task), job);
  const bool is_ranked = ranks(split, counting);
  const Later<ConstMatrix> fetched =
      is_ranked || has(Metric::mae) || counting == Counting::in_full ? device.fetch(scores) : nullptr;

  return [this, pending, fetched, is_ranked, &supervision, split, counting] {
    PredictionCounts counted = pending();
    MetricCounts counts{.rows = counted.rows, .correct = counted.correct, .actual = std::move(counted.actual)};
    if (info_->schema.task == LabelKind::regression) {
      counts.squared_errors = std::move(counted.hits);
    } else {
      counts.hits = std::move(counted.hits);
      counts.predicted = std::move(counted.predicted);
    }
    const ConstMatrix rows = fetched ? fetched() : ConstMatrix();
    if (fetched && info_->schema.task == LabelKind::regression) add_absolute_errors(rows, supervision, split, counts);
    if (is_ranked) add_ranked(rows, supervision, split, counts);
    if (counting == Counting::in_full) add_confusion(rows, supervision, split, counts);
    return counts;
  };
}

std::optional<double> Metrics::compute(Metric name, const MetricCounts& counts, Split split) const {
  if (name == Metric::loss) return split == kTrain ? std::nullopt : std::optional(counts.loss);
  if (name == Metric::accuracy) return counts.correct / counts.rows;

  if (name == Metric::micro_f1)
    return Retrieval{sum_of(counts.hits), sum_of(counts.predicted), sum_of(counts.actual)}.f1();
  std::vector<double> by_class;
  if (name.is_error()) {
    for (std::size_t c = 0; c < counts.actual.size(); ++c) {
      const TargetScale& scale = info_->schema.target_scale;
      if (counts.actual[c] > 0)
        by_class.push_back((scale.empty() ? 1 : scale.deviations[c]) *
                           (name == Metric::mae ? counts.absolute_errors[c] / counts.actual[c]
                                                : std::sqrt(counts.squared_errors[c] / counts.actual[c])));
    }
    return mean_of(by_class);
  }

  if (name == Metric::roc_auc || name == Metric::average_precision) {
    for (std::size_t column = 0; column < Ranking::columns(counts); ++column) {
      const Ranking ranking(counts, column);
      if (const auto area = name == Metric::roc_auc ? ranking.roc_auc() : ranking.average_precision())
        by_class.push_back(*area);
    }
    return mean_of(by_class);
  }

  const auto figure = name == Metric::macro_f1
                          ? &Retrieval::f1
                          : (name == Metric::precision ? &Retrieval::precision : &Retrieval::recall);
  if (name != Metric::macro_f1 && info_->schema.has_two_classes()) return (retrieval_of(counts, positive_).*figure)();
  for (std::size_t c = 0; c < counts.hits.size(); ++c) {
    if (info_->schema.task == LabelKind::multilabel || counts.predicted[c] + counts.actual[c] > 0)
      by_class.push_back((retrieval_of(counts, c).*figure)());
  }
  return mean_of(by_class);
}

void Metrics::report(const MetricCounts& counts, Split split, std::vector<Figure>& figures) const {
  if (counts.rows == 0) return;
  for (const Metric name : names_) {
    if (const auto value = compute(name, counts, split)) figures.push_back({figure_name(split, name), *value});
  }
}

Thresholds Metrics::choose_thresholds(const MetricCounts& validation) const {
  const DataSchema& schema = info_->schema;
  if (!schema.thresholds.log_odds.empty() && schema.thresholds.positive_class == positive_) return schema.thresholds;
  Thresholds chosen{.positive_class = positive_};
  if (!schema.has_two_classes() && schema.task != LabelKind::multilabel) return chosen;
  for (std::size_t column = 0; column < Ranking::columns(validation); ++column) {
    const std::optional<double> best = Ranking(validation, column).best_threshold();
    if (best || schema.task == LabelKind::multilabel) chosen.log_odds.push_back(best.value_or(0));
  }
  return chosen;
}

SplitAssessment Metrics::assess_split(const MetricCounts& counts, Split split, const Thresholds& thresholds) const {
  const DataSchema& schema = info_->schema;
  SplitAssessment result{.split = split, .size = std::llround(counts.rows)};
  report(counts, split, result.figures);
  if (split == kTrain && has(Metric::loss)) result.figures.push_back({figure_name(split, Metric::loss), counts.loss});
  const bool is_regression = schema.task == LabelKind::regression;
  for (const Metric name : {Metric::mae, Metric::precision, Metric::recall, Metric::average_precision}) {
    if (const auto value = has(name) || name.is_error() != is_regression ? std::nullopt : compute(name, counts, split))
      result.figures.push_back({figure_name(split, name), *value});
  }
  if (is_regression) return result;

  for (std::int64_t output = 0; output < schema.outputs; ++output) {
    const Retrieval found = retrieval_of(counts, output);
    result.classes.push_back(
        {schema.output_name(output), found.precision(), found.recall(), found.f1(), std::llround(found.actual)});
  }
  for (auto row = counts.confusion.begin(); row != counts.confusion.end(); row += schema.outputs)
    result.confusion.emplace_back(row, row + schema.outputs);
  if (schema.has_two_classes()) result.precision_by_recall = Ranking(counts, 0).precision_by_recall();

  const auto count = static_cast<double>(thresholds.log_odds.size());
  for (std::size_t column = 0; const double threshold : thresholds.log_odds) {
    const Retrieval found = Ranking(counts, column++).at(threshold);
    result.at_threshold.precision += found.precision() / count;
    result.at_threshold.recall += found.recall() / count;
    result.at_threshold.f1 += found.f1() / count;
  }
  return result;
}

Assessment Metrics::assess(std::span<const MetricCounts> by_split) const {
  Assessment assessment{.positive_class = info_->schema.has_two_classes() ? info_->schema.output_name(positive_) : "",
                        .thresholds = choose_thresholds(by_split[kValidation])};
  for (const Split split : kSplits) {
    if (by_split[split].rows > 0)
      assessment.splits.push_back(assess_split(by_split[split], split, assessment.thresholds));
  }
  return assessment;
}

}  // namespace graft
