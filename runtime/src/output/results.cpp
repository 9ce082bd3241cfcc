#include "runtime/src/output/results.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "core/src/cluster/host.hpp"

namespace graft {
namespace {

using Json = nlohmann::ordered_json;

Json number_or_null(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

/// The figures that `json` has already stay.
void add_assessment(const Assessment& assessment, Json& json) {
  const std::vector<double>& thresholds = assessment.thresholds.log_odds;
  if (!assessment.positive_class.empty()) json["positive_class"] = assessment.positive_class;
  for (const double log_odds : thresholds) {
    if (assessment.positive_class.empty()) {
      json["thresholds"].push_back(probability_of(log_odds));
    } else {
      json["threshold"] = probability_of(log_odds);
    }
  }

  for (const SplitAssessment& split : assessment.splits) {
    const std::string prefix = kFigurePrefixes.at(split.split);
    for (const Figure& figure : split.figures) {
      if (!json.contains(figure.name)) json[figure.name] = figure.value;
    }
    if (!thresholds.empty()) {
      json[prefix + "precision_at_threshold"] = split.at_threshold.precision;
      json[prefix + "recall_at_threshold"] = split.at_threshold.recall;
      json[prefix + "f1_at_threshold"] = split.at_threshold.f1;
    }
  }
  for (const SplitAssessment& split : assessment.splits) {
    for (const SubsetFigures& subset : split.subsets) {
      Json& of_subset = json[name_of(subset.subset)];
      of_subset[kFigurePrefixes.at(split.split) + std::string("size")] = subset.size;
      for (const Figure& figure : subset.figures) of_subset[figure.name] = figure.value;
    }
  }
  const char* const baseline = assessment.baseline.kind == Baseline::kPopularity ? "popularity" : "without_graph";
  for (const Figure& figure : assessment.baseline.figures) json[baseline][figure.name] = figure.value;
  for (const SplitAssessment& split : assessment.splits) {
    const std::string name = std::array{"train", "val", "test"}.at(split.split);
    for (const ClassFigures& one : split.classes)
      json["classes"][name].push_back({{"class", one.name},
                                       {"precision", one.precision},
                                       {"recall", one.recall},
                                       {"f1", one.f1},
                                       {"support", one.support}});
    if (!split.confusion.empty()) json["confusion"][name] = split.confusion;
  }
}

Json of_ranks(std::span<const RankReport> ranks, const PlanSummary& plan) {
  Json json = Json::array();
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const RankSummary& planned = plan.ranks[rank];
    const TimeSpent& time = ranks[rank].time;
    json.push_back({{"owned", planned.owned},
                    {"replicas", planned.replicas},
                    {"peak_mib", ranks[rank].peak_bytes / kMebibyte},
                    {"predicted_peak_mib", planned.predicted_peak_mib},
                    {"device", ranks[rank].device},
                    {"device_mib", ranks[rank].device_bytes / kMebibyte},
                    {"threads", ranks[rank].threads},
                    {"power_share", planned.power_share},
                    {"work_share", planned.work_share},
                    {"compute_seconds", time.computing()},
                    {"predicted_compute_seconds", planned.predicted_compute_seconds},
                    {"aggregation_seconds", time.aggregating},
                    {"row_wait_seconds", time.waiting_for_rows},
                    {"gradient_wait_seconds", time.waiting_for_gradients}});
  }
  return json;
}

std::string text_of(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

}  // namespace

std::string metrics_line(const EpochRecord& record) {
  Json line{{"epoch", record.epoch}, {"loss", record.loss}, {"lr", record.lr}, {"train_seconds", record.train_seconds}};
  if (record.evaluated) line["eval_seconds"] = record.eval_seconds;
  for (const Figure& figure : record.figures) line[figure.name] = figure.value;
  return line.dump() + "\n";
}

std::optional<EpochRecord> parse_metrics_line(const std::string& line) {
  try {
    const Json json = Json::parse(line);
    EpochRecord record{.epoch = json.at("epoch").get<std::int64_t>(),
                       .loss = json.at("loss").get<double>(),
                       .lr = json.at("lr").get<double>(),
                       .train_seconds = json.at("train_seconds").get<double>(),
                       .evaluated = json.contains("eval_seconds"),
                       .eval_seconds = json.value("eval_seconds", 0.0)};
    for (const auto& entry : json.items()) {
      const std::string& name = entry.key();
      const auto is_of = [&](Split split) { return name.starts_with(kFigurePrefixes.at(split)); };
      if (name != "train_seconds" && std::ranges::any_of(kSplits, is_of))
        record.figures.push_back({name, entry.value().is_null() ? NAN : entry.value().get<double>()});
    }
    return record;
  } catch (const Json::exception&) {
    return {};
  }
}

std::optional<double> EpochRecord::figure(Split split, Metric metric) const {
  const auto found = std::ranges::find(figures, figure_name(split, metric), &Figure::name);
  return found == figures.end() ? std::nullopt : std::optional(found->value);
}

double RunSummary::epoch_seconds() const {
  std::vector<double> seconds(std::max<std::int64_t>(1, std::ssize(epochs) - epochs_before_plan - 1));
  std::ranges::transform(std::span(epochs).last(seconds.size()), seconds.begin(), &EpochRecord::train_seconds);
  std::ranges::sort(seconds);
  return (seconds[(seconds.size() - 1) / 2] + seconds[seconds.size() / 2]) / 2;
}

TimeSpent RunSummary::time_of(std::size_t rank) const {
  TimeSpent time = ranks[rank].time;
  const double scale = time.total > 0 ? epoch_seconds() / time.total : 0;
  for (const auto part :
       {&TimeSpent::total, &TimeSpent::aggregating, &TimeSpent::waiting_for_rows, &TimeSpent::waiting_for_gradients})
    time.*part *= scale;
  return time;
}

std::string summary_json(const RunSummary& summary, const PlanSummary& plan) {
  Json json{
      {"epoch_seconds", summary.epoch_seconds()},
      {"predicted_epoch_seconds", plan.predicted_epoch_seconds},
      {"predicted_int8_epoch_seconds", plan.int8_epoch_seconds > 0 ? nlohmann::json(plan.int8_epoch_seconds) : nullptr},
      {"advised_batches", plan.batch_advice.batch_size > 0 ? nlohmann::json(plan.batch_advice.keys()) : nullptr},
      {"setup_seconds", summary.setup_seconds},
      {"epochs", summary.epochs.back().epoch},
      {"stopped_early", summary.stopped_early},
      {"best_epoch", summary.best.epoch},
      {"metric", name_of(summary.metrics.front())},
      {"replans", summary.replans},
      {"recomputes", plan.recomputes},
      {"offloading_ranks",
       std::ranges::count_if(plan.ranks, [](const RankSummary& rank) { return rank.offload != Offload::none; })},
      {"predicted_seconds_for_memory", plan.seconds_for_memory},
      {"val_accuracy", nullptr},
      {"test_accuracy", nullptr}};
  for (const Metric metric : summary.metrics) {
    for (const Split split : {kValidation, kTest})
      json[figure_name(split, metric)] = number_or_null(summary.best.figure(split, metric));
  }

  add_assessment(summary.assessment, json);

  json["ranks"] = of_ranks(summary.ranks, plan);
  return text_of(json);
}

std::string ranks_json(std::span<const RankReport> ranks, const PlanSummary& plan) {
  return text_of(of_ranks(ranks, plan));
}

std::string summary_json(const Assessment& assessment) {
  Json json = Json::object();
  add_assessment(assessment, json);
  return text_of(json);
}

}  // namespace graft
