#include "runtime/src/output/wording.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "core/src/util/text.hpp"

namespace graft {

std::string prediction_text(const PlanSummary& plan) {
  return duration_text(plan.predicted_epoch_seconds) +
         (plan.is_of_fabric ? " (simulated on a model of the fabric)" : "");
}

std::string compression_advice(const PlanSummary& plan) {
  if (plan.int8_epoch_seconds == 0) return "";
  return fmt::format(
      "With comm.compress=int8, which rounds what crosses slow links, an epoch is predicted to take {} and not {}.\n",
      duration_text(plan.int8_epoch_seconds), duration_text(plan.predicted_epoch_seconds));
}

std::string batch_advice(const PlanSummary& plan) {
  const BatchAdvice& advice = plan.batch_advice;
  if (advice.batch_size == 0) return "";
  if (advice.computing_seconds == 0)
    return fmt::format(
        "Each epoch makes one update. With {}, an update is predicted to take {} and not {}, which usually reaches the "
        "accuracy sooner; lower train.epochs with it.\n",
        advice.keys(), duration_text(advice.seconds), duration_text(plan.predicted_epoch_seconds));
  const std::string cause = fmt::format("On all ranks, an update would compute for {} and sum its gradients for {}",
                                        duration_text(advice.computing_seconds), duration_text(advice.seconds));
  if (const std::size_t working = plan.collectives.ranks().size(); working < plan.ranks.size())
    return fmt::format("{}. So fewer ranks are quicker, and the plan uses {} of {}; to use more, set {}.\n", cause,
                       working, plan.ranks.size(), advice.keys());
  return fmt::format("{}. Larger batches would waste less; set {}.\n", cause, advice.keys());
}

std::string memory_savings_text(const PlanSummary& plan) {
  std::vector<std::string> savings;
  if (plan.recomputes) savings.emplace_back("aggregations are repeated instead of stored (plan.recompute)");
  for (const auto& [offload, what] :
       {std::pair(Offload::constants, "features and edges"), std::pair(Offload::activations, "saved activations")}) {
    if (const auto ranks = std::ranges::count(plan.ranks, offload, &RankSummary::offload); ranks > 0)
      savings.push_back(fmt::format("{} of {} ranks offload their {} (plan.offload)", ranks, plan.ranks.size(), what));
  }
  if (savings.empty()) return "";
  return fmt::format("To save memory, {}. That adds about {} to an epoch.", fmt::join(savings, ", and "),
                     duration_text(plan.seconds_for_memory));
}

std::string dataset_text(const DatasetInfo& info) {
  const DataSchema& schema = info.schema;
  const std::string graph = fmt::format("{} vertices, {} edges", info.vertices, info.edges);
  const std::string learned = schema.learned_width > 0 ? fmt::format(" and {} learned ones", schema.learned_width) : "";
  if (schema.is_link())
    return fmt::format("{}, {} features{}; links from embeddings of width {}", graph, schema.features, learned,
                       schema.outputs);
  if (info.features.rows == 0 && (learned.empty() || schema.features > 0))
    return fmt::format("{}; planned for {} features and {} classes", graph, schema.features, schema.outputs);
  return fmt::format("{}, {} features{}, {} {}{}{}", graph, schema.features, learned, schema.outputs,
                     std::array{"classes", "labels", "regression targets"}[static_cast<int>(schema.task)],
                     schema.labels_pairs ? " of pairs" : "", schema.times.is_dated ? " in time" : "");
}

std::string model_text(const ModelOptions& model) {
  if (model.type == kGivenModel) return "the program's own";
  return fmt::format("{}, {} layers, hidden {}", model.type, model.layers, model.hidden);
}

std::string figure_text(Metric metric, double value) {
  return lower_is_better(metric) ? fmt::format("{:.4g}", value) : percent_text(value);
}

std::string result_text(const RunSummary& run) {
  std::string figures;
  for (const Metric metric : run.metrics) {
    if (const auto value = run.best.figure(kTest, metric))
      figures +=
          fmt::format("{} {} {}", figures.empty() ? ": test" : ",", name_of(metric), figure_text(metric, *value));
  }

  const Metric first = run.metrics.front();
  const auto best = run.best.figure(kValidation, first);
  return fmt::format("{}{}{}.",
                     run.stopped_early ? fmt::format("Stopped early after epoch {}. ", run.epochs.back().epoch) : "",
                     best ? fmt::format("Validation {} was best ({}) at epoch {}", name_of(first),
                                        figure_text(first, *best), run.best.epoch)
                          : fmt::format("Trained to epoch {}", run.best.epoch),
                     figures);
}

namespace {

std::string baseline_text(const Assessment& assessment) {
  constexpr std::array<const char*, kPairSubsets> kSubsets{"whose ends no training edge joins", "of known sources",
                                                           "of sources without a training edge"};
  if (assessment.splits.empty()) return "";
  const SplitAssessment& last = assessment.splits.back();
  const std::string prefix = kFigurePrefixes.at(last.split);
  std::vector<std::string> sentences;
  const auto add = [&](const std::string& subject, std::span<const Figure> figures) {
    std::vector<std::string> texts;
    for (const Figure& figure : figures) {
      if (!figure.name.starts_with(prefix)) continue;
      const std::string name = figure.name.substr(prefix.size());
      texts.push_back(name + " " + figure_text(parse_metric(name).value_or(Metric()), figure.value));
    }
    if (!texts.empty())
      sentences.push_back(fmt::format("{}: {} {}.", subject, name_of(last.split), fmt::join(texts, ", ")));
  };
  // A handful of pairs changes little, and has figures that are mostly chance.
  const auto matters = [&](const SubsetFigures& subset) {
    return 50 * (subset.subset == PairSubset::new_sources ? subset.size : last.size - subset.size) >= last.size;
  };
  for (const SubsetFigures& subset : last.subsets | std::views::filter(matters))
    add(fmt::format("The pairs {} ({} of {}) give", kSubsets.at(static_cast<std::size_t>(subset.subset)), subset.size,
                    last.size),
        subset.figures);
  add(assessment.baseline.kind == Baseline::kPopularity ? "Popularity alone gives"
                                                        : "A linear model without the graph gives",
      assessment.baseline.figures);
  return fmt::to_string(fmt::join(sentences, "\n"));
}

std::string threshold_text(const Assessment& assessment) {
  if (assessment.positive_class.empty() || assessment.thresholds.log_odds.empty() || assessment.splits.empty())
    return "";
  const SplitAssessment& last = assessment.splits.back();
  return fmt::format("Deciding for {} from a probability of {:.3g} gives a {} precision of {} and recall of {}.",
                     quote(assessment.positive_class), probability_of(assessment.thresholds.log_odds.front()),
                     name_of(last.split), percent_text(last.at_threshold.precision),
                     percent_text(last.at_threshold.recall));
}

}  // namespace

std::string assessment_text(const Assessment& assessment) {
  std::vector texts{baseline_text(assessment), threshold_text(assessment)};
  std::erase(texts, "");
  return fmt::to_string(fmt::join(texts, "\n"));
}

std::string bottleneck_text(const PlanSummary& plan, const RunSummary* run) {
  std::vector<double> computing(plan.ranks.size());
  for (std::size_t rank = 0; rank < computing.size(); ++rank)
    computing[rank] = run != nullptr ? run->time_of(rank).computing() : plan.ranks[rank].predicted_compute_seconds;
  const auto slowest = std::ranges::max_element(computing);
  const auto rank = slowest - computing.begin();
  const double epoch = std::max(*slowest, run != nullptr ? run->epoch_seconds() : plan.predicted_epoch_seconds);
  if (!plan.links.empty() && plan.links.front().seconds > std::max(*slowest, epoch / 2)) {
    const LinkSummary& link = plan.links.front();
    return fmt::format("The bottleneck is the link {}: its {:.3g} MB take {} of an epoch of {}.", link.name,
                       link.bytes / 1e6, duration_text(link.seconds), duration_text(epoch));
  }

  if (*slowest >= epoch / 2)
    return fmt::format("The bottleneck is the compute of rank {}, which takes {} of an epoch of {}.", rank,
                       duration_text(*slowest), duration_text(epoch));
  return fmt::format(
      "The bottleneck is ranks waiting for each other: no link is full, and the busiest rank computes for only {} of "
      "an "
      "epoch of {}.",
      duration_text(*slowest), duration_text(epoch));
}

}  // namespace graft
