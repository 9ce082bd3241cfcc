#include "runtime/src/job/choices.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/src/config/override_text.hpp"
#include "core/src/util/text.hpp"
#include "runtime/src/model/registry.hpp"
#include "runtime/src/task/link/link_metrics.hpp"
#include "runtime/src/task/link/pair_sampler.hpp"
#include "runtime/src/task/metrics.hpp"

namespace graft {
namespace {

/// Whether neighbours in the training split share their class clearly more often than by chance. Where a vertex lies
/// then tells its class, as its degree cannot.
bool neighbours_agree(const Dataset& dataset) {
  constexpr double kLeastEdges = 100;
  constexpr double kLeastKappa = 0.2;
  if (dataset.info.schema.task != LabelKind::multiclass || dataset.splits.empty()) return false;
  std::vector<double> ends(dataset.info.schema.outputs);
  double edges = 0;
  double agreeing = 0;
  for (Index target = 0; target < dataset.graph.rows(); ++target) {
    for (const Index source : dataset.graph[target]) {
      if (source == target || (dataset.splits[source] & dataset.splits[target] & bit_of(kTrain)) == 0) continue;
      ++edges;
      agreeing += dataset.labels[source] == dataset.labels[target] ? 1 : 0;
      for (const Index end : {source, target}) ends[static_cast<Index>(dataset.labels[end])] += 0.5;
    }
  }
  const double by_chance = std::inner_product(ends.begin(), ends.end(), ends.begin(), 0.0) / std::max(1.0, edges);
  return edges >= kLeastEdges && agreeing - by_chance > kLeastKappa * (edges - by_chance);
}

/// A link task has to tell all vertices apart. To predict labels, the features of some types and the relations will do.
bool needs_learned_rows(const Dataset& dataset) {
  const DataSchema& schema = dataset.info.schema;
  const auto has_none = [](const VertexType& type) { return type.features == 0; };
  const bool lacks_features = !dataset.features || schema.features_are_degrees;
  if (schema.times.is_dated && !schema.decodes_pairs()) return false;  // their ages and histories will do
  if (schema.decodes_pairs())
    return schema.types.have_own_columns ? std::ranges::any_of(schema.types.vertices, has_none) : lacks_features;
  if (schema.types.relations.empty()) return lacks_features && !dataset.ids_are_positions && neighbours_agree(dataset);
  return schema.types.have_own_columns ? std::ranges::all_of(schema.types.vertices, has_none) : lacks_features;
}

/// A pair's label mostly follows from its two ends themselves, whose rows a GCN would blur with their neighbours'. And
/// learned rows learn the noise of a vertex's few labels, unless a prior holds them back, which more labels outweigh.
void choose_for_labelled_pairs(const Config& config, const DatasetInfo& info, bool learns_rows,
                               std::vector<Choice>& choices) {
  constexpr double kPrior = 30;
  constexpr double kLargestDecay = 1e-3;
  if (!config.given.contains("model.type") && info.schema.types.relations.size() <= 1) {
    choices.push_back({"model.type", "sage", "each end of a pair keeps its own row apart from its neighbours'"});
    if (learns_rows && !config.given.contains("model.layers"))
      choices.push_back({"model.layers", "1", "learned rows need no more than their neighbours"});
  }
  if (learns_rows && !config.given.contains("train.weight_decay") && info.split_sizes[kTrain] > 0) {
    const double decay = std::min(kLargestDecay, kPrior / static_cast<double>(info.split_sizes[kTrain]));
    choices.push_back({"train.weight_decay", fmt::format("{:.1e}", decay), "the learned rows are kept small"});
  }
}

/// By output: its share of the training labels.
std::vector<double> class_shares(const DatasetInfo& info) {
  std::vector<double> shares(info.schema.outputs);
  std::ranges::transform(info.class_sizes[kTrain], info.class_labelled[kTrain], shares.begin(),
                         [](double size, double labelled) { return size / std::max(1.0, labelled); });
  return shares;
}

Choice picking_by(Metric metric, const DataSchema& schema, const std::string& cause) {
  std::vector<std::string> names{name_of(metric)};
  for (const Metric other : default_metrics(schema)) {
    if (other != metric) names.push_back(name_of(other));
  }
  return {"train.metrics", fmt::format("[{}]", fmt::join(names, ",")),
          fmt::format("{} picks the best epoch, since {}", name_of(metric), cause)};
}

const char* batch_key(const DatasetInfo& info) {
  return info.schema.is_link() ? "link.batch_size" : "train.batch_size";
}

}  // namespace

std::vector<Choice> choose_model(const Config& config, const Dataset& dataset) {
  const ModelOptions& model = config.model;
  if (!info_of(model).takes_choices || !model.init_from.empty()) return {};
  const DataSchema& schema = dataset.info.schema;
  const auto is_open = [&](const char* key) { return !config.given.contains(key); };
  std::vector<Choice> choices;
  if (is_open("model.type") && schema.types.relations.size() > 1)
    choices.push_back({"model.type", "rgcn", "each relation has weights of its own"});
  const bool learns_rows = is_open("model.embedding") && learned_width(model) == 0 && needs_learned_rows(dataset);
  if (learns_rows)
    choices.push_back(
        {"model.embedding", std::to_string(model.hidden), "each vertex gets a learned row, for want of features"});
  if (schema.labels_pairs) choose_for_labelled_pairs(config, dataset.info, learns_rows, choices);
  if (is_open("model.recency") && schema.has_subjects() && schema.times.is_dated)
    choices.push_back({"model.recency", "2", "recent edges weigh more"});
  const bool has_several_relations = dataset.links.domain.predicted.size() >
                                     (schema.types.has_reverses && config.dataset.undirected == Undirected::on ? 2 : 1);
  if (is_open("link.decoder") && schema.is_link() && (dataset.links.are_directed || has_several_relations))
    choices.push_back({"link.decoder", "complex",
                       has_several_relations ? "a pair's score depends on its relation and its direction"
                                             : "the pairs are directed, so (u, v) is scored apart from (v, u)"});
  return choices;
}

std::vector<Choice> choose_for_rare_classes(const TrainOptions& train, const DatasetInfo& info) {
  constexpr double kRareOfTwo = 0.35;
  constexpr double kOverwhelming = 0.8;
  constexpr double kRareLabels = 0.05;
  const DataSchema& schema = info.schema;
  if (!train.favor_rare_class || info.class_sizes.empty() || info.split_sizes[kTrain] == 0 ||
      schema.task == LabelKind::regression || schema.is_link())
    return {};
  const std::vector<double> shares = class_shares(info);
  const auto [rarest, commonest] = std::ranges::minmax_element(shares);
  std::vector<Choice> choices;
  if (*commonest == 1 && schema.task == LabelKind::multiclass) return choices;

  if (schema.has_two_classes() && *rarest < kRareOfTwo) {
    const std::string name = schema.output_name(rarest - shares.begin());
    if (train.positive_class.empty())
      choices.push_back(
          {"train.positive_class", yaml_text(name),
           fmt::format("the class to find is {}, which {} of the labels have", quote(name), percent_text(*rarest))});
    const bool can_rank = info.class_sizes[kValidation][0] > 0 && info.class_sizes[kValidation][1] > 0;
    if (train.metrics.empty())
      choices.push_back(
          picking_by(can_rank ? Metric::roc_auc : Metric::loss, schema, "accuracy hardly sees that class"));
  } else if (train.metrics.empty() && schema.task == LabelKind::multiclass && *commonest >= kOverwhelming) {
    choices.push_back(picking_by(Metric::macro_f1, schema, "accuracy hardly sees the rare classes"));
  } else if (train.metrics.empty() && schema.task == LabelKind::multilabel && *commonest < kRareLabels) {
    choices.push_back(picking_by(Metric::roc_auc, schema, "all labels are rare"));
  }
  return choices;
}

std::int64_t batch_size_of(const Config& config, const DatasetInfo& info) {
  constexpr std::int64_t kBatches = 10;
  constexpr std::int64_t kLargestDated = 4096;
  if (config.given.contains(batch_key(info)) || !(info.hides_edges() || info.links_follow_time))
    return info.schema.is_link() ? config.link.batch_size : config.train.batch_size;
  const std::int64_t part = (info.split_sizes[kTrain] + kBatches - 1) / kBatches;
  return info.schema.times.is_dated ? std::min(part, kLargestDated) : part;
}

std::vector<Choice> choose_batches(const Config& config, const DatasetInfo& info) {
  constexpr std::int64_t kUpdates = 500;
  constexpr std::int64_t kLeastEpochs = 5;
  if (!info.hides_edges() && !info.links_follow_time) return {};
  std::vector<Choice> choices;
  const std::int64_t size = batch_size_of(config, info);
  if (!config.given.contains(batch_key(info))) {
    const char* const of_undated = info.links_follow_time
                                       ? "an update takes the pairs of one period, and sees the edges before it"
                                       : "an update takes some of the pairs, and goes without their edges";
    choices.push_back({batch_key(info), std::to_string(size),
                       info.schema.times.is_dated ? "an update takes the labels of a few times" : of_undated});
  }
  const std::int64_t epochs = std::max(kLeastEpochs, kUpdates / Batching{info.split_sizes[kTrain], size}.batches());
  if (!config.given.contains("train.epochs") && config.train.updates_per_epoch == 0 && epochs < config.train.epochs)
    choices.push_back({"train.epochs", std::to_string(epochs), "an epoch has many updates, so fewer will do"});
  return choices;
}

/// Work is counted in rows that are added or multiplied, which take about equally long.
std::vector<Choice> choose_evaluations(const Config& config, const DatasetInfo& info) {
  constexpr double kNegligiblePairs = 2e7;
  constexpr double kRowsOfVertex = 10;  // for its products and its update
  constexpr double kTrainingPerEvaluation = 4;
  if (config.given.contains("train.eval_every") || !info.schema.is_link() || info.pairs_to_rank < kNegligiblePairs ||
      !LinkMetrics(config.train.metrics, info).ranks_candidates())
    return {};
  const double pass =
      static_cast<double>(2 * config.model.layers * info.edges) + (kRowsOfVertex * static_cast<double>(info.vertices));
  const double epoch =
      (static_cast<double>(Batching{info.split_sizes[kTrain], config.link.batch_size}.batches()) * pass) +
      static_cast<double>(info.split_sizes[kTrain] * (1 + config.link.negatives));
  // A product of matrices does several rows in the time that a sum over edges takes for one.
  const double epochs = std::ceil(kTrainingPerEvaluation * (info.pairs_to_rank / 8) / epoch);
  if (epochs < 2) return {};
  const auto every = static_cast<std::int64_t>(std::min(epochs, 1e6));
  return {{"train.eval_every", std::to_string(every),
           fmt::format("ranking all candidates takes long, so it is done every {} epochs, and after the last", every)}};
}

}  // namespace graft
