#include "datasets/src/readers/load_dataset.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/src/config/override_text.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/encode/feature_checks.hpp"
#include "datasets/src/encode/labels.hpp"
#include "datasets/src/encode/splits.hpp"

namespace graft {
namespace {

constexpr std::int64_t kSampledEdges = 100'000;
/// Citation graphs, which people use as undirected ones, have up to 6% of their reverses; web graphs have a quarter.
constexpr double kOneWayBelow = 0.1;

/// How to get a table of vertices where the folder has tables that were not read, or else `otherwise`.
std::string table_remedy(const RawDataset& raw, const std::string& otherwise) {
  if (raw.unread_tables.empty()) return otherwise;
  std::vector<std::string> names;
  names.reserve(raw.unread_tables.size());
  for (const std::filesystem::path table : raw.unread_tables) names.push_back(table.filename());
  return fmt::format(
      "the tables {} are not read. If one lists the vertices, name it, "
      "as in {}",
      quote_some(names), override_text("dataset.nodes", {raw.unread_tables.front()}));
}

void take_features(RawDataset& raw, const ReadRequest& request, Dataset& dataset) {
  FeatureSource& features = *raw.features;
  const DataSchema& trained = request.trained;
  if (features.rows() != dataset.info.vertices) {
    throw InputError({features.name()}, fmt::format("it has {} rows but there are {} vertices; give one row for each",
                                                    features.rows(), dataset.info.vertices));
  }

  if (!raw.feature_names.empty() && std::ssize(raw.feature_names) != features.width()) {
    throw InputError({features.name()},
                     fmt::format("it has {} features and there are {} feature names; give one name for each",
                                 features.width(), raw.feature_names.size()));
  }

  const DatasetOptions& options = request.options;
  if (!raw.feature_names.empty() && !trained.feature_names.empty() &&
      !std::ranges::equal(raw.feature_names, trained.feature_names, {}, lower_case, lower_case)) {
    const std::string difference = fmt::format("the features are {}, and the weights were trained on {}",
                                               quote_some(raw.feature_names), quote_some(trained.feature_names));
    if (options.columns.features.empty() || options.inherited.contains("dataset.columns.features"))
      throw InputError({features.name()}, difference + "; give the same ones in the same order");
    spdlog::warn("{}: {}; they are matched in this order, as dataset.columns.features asks", features.name(),
                 difference);
  }

  if (trained.features > 0 && trained.features != features.width()) {
    throw InputError({features.name()},
                     fmt::format("it has {} features, and the weights were trained on {}; give the same ones",
                                 features.width(), trained.features));
  }

  const FeatureSurvey survey = survey_features(features, options.normalize_features, trained.training.feature_shift());
  if (trained.features == 0) warn_of_scale(raw, survey.column_sizes, options);
  dataset.info.features = survey.info;
  dataset.info.schema.training.shift = options.normalize_features ? survey.info.shift : NAN;
  dataset.info.features.plain = raw.features_are_plain;
  dataset.info.schema.features = features.width();
  dataset.info.schema.feature_names = raw.feature_names;
  dataset.features = raw.features;
}

}  // namespace

Dataset interpret_vertices(RawDataset& raw, const ReadRequest& request) {
  const DatasetOptions& options = request.options;
  const Location where{dataset_path(options)};
  Dataset dataset{.format = raw.format, .ids = raw.ids.names()};
  DatasetInfo& info = dataset.info;
  info.vertices = raw.ids.size();
  info.split_sizes = info.split_labels = std::vector<std::int64_t>(kSplits.size());
  if (info.vertices == 0) throw InputError(where, "it has no vertex; check that this is the graph's file");
  if (raw.features) {
    take_features(raw, request, dataset);
  } else if (request.required != Requires::topology) {
    throw InputError(
        where, "it has no features; " +
                   table_remedy(raw,
                                "add numeric columns to a table of the vertices (dataset.nodes), or a file of features "
                                "(dataset.features). Only graft partition, info and import work without features"));
  }

  dataset.splits.resize(info.vertices);
  if (request.required == Requires::features && request.trained.outputs > 0) {
    info.schema = request.trained;
    return dataset;
  }

  if (raw.labels.width == 0) {
    const std::string& likeliest = raw.labels.likeliest_column;
    const std::string remedy = table_remedy(
        raw, "give the table of the vertices a column named label, or name one with " +
                 (likeliest.empty() ? "dataset.columns.label" : override_text("dataset.columns.label", {likeliest})));
    if (request.required == Requires::labels) throw InputError(where, "it has no labels; " + remedy);
    if (request.required == Requires::topology && raw.features && (!raw.unread_tables.empty() || !likeliest.empty()))
      spdlog::warn("{}: it has no labels; {}", where.file.string(), remedy);
    return dataset;
  }

  const Location labels{raw.labels.origin};
  interpret_labels(std::move(raw.labels), request, dataset);
  dataset.split_is_drawn = raw.splits.empty();
  dataset.splits = dataset.split_is_drawn ? draw_split(dataset, options.split) : std::move(raw.splits);
  const std::int64_t left_out = count_splits(dataset);
  if (request.required == Requires::labels && info.split_sizes[kTrain] == 0)
    throw InputError(labels, "the training split selects no labelled vertex; mark and label at least one");
  if (request.required == Requires::labels && left_out > 0)
    spdlog::warn("the splits select {} unlabelled vertices, which are left out", left_out);
  if (request.required != Requires::features) warn_of_splits(dataset, options);
  return dataset;
}

Dataset interpret(RawDataset raw, const ReadRequest& request) {
  Dataset dataset = interpret_vertices(raw, request);
  raw.ids = VertexIds();
  dataset.info.weighted = raw.edges.weighted;
  raw.edges.weighted = raw.edges.weighted && request.required != Requires::topology;
  MergedEdges merged = merge_edges(raw.edges, static_cast<Index>(dataset.info.vertices), request.options.merge_weights,
                                   [&](Index vertex) { return dataset.id_of(vertex); });
  dataset.graph = std::move(merged.graph);
  dataset.repeated_edges = merged.repeated;
  DatasetInfo& info = dataset.info;
  info.edges = dataset.graph.entries();
  if (info.edges > 0) {
    info.last_source = std::ranges::max(dataset.graph.columns);
    info.last_target = std::ranges::lower_bound(dataset.graph.offsets, info.edges) - dataset.graph.offsets.begin() - 1;
  }
  info.one_way = !raw.has_reverses && reciprocity(dataset.graph, 1 + (info.edges / kSampledEdges)) < kOneWayBelow;
  if (request.required == Requires::labels) {
    TrainingData& training = info.schema.training;
    training = {.is_known = true, .shift = training.shift, .weighted = info.weighted, .one_way = info.one_way};
  }
  return dataset;
}

Dataset load_dataset(const DatasetOptions& options, Requires required, const DataSchema& trained) {
  const ReadRequest request{options, required, trained};
  return interpret(read_raw(request), request);
}

}  // namespace graft
