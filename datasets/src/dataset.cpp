#include <graft/datasets/dataset.hpp>

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include <graft/core/hash.hpp>
#include <graft/core/text.hpp>

#include "labels.hpp"
#include "raw_dataset.hpp"

namespace graft {
namespace {

std::span<const float> labels_of(const Dataset& dataset, Index vertex) {
  return std::span(dataset.labels).subspan(vertex * dataset.info.label_width(), dataset.info.label_width());
}

std::int64_t count_known(std::span<const float> labels) {
  return std::ranges::count_if(labels, [](float value) { return !std::isnan(value); });
}

std::vector<SplitBits> draw_split(const Dataset& dataset, const SplitOptions& options) {
  std::vector<std::pair<std::uint64_t, Index>> lots;
  for (Index vertex = 0; vertex < dataset.info.vertices; ++vertex) {
    if (count_known(labels_of(dataset, vertex)) > 0) lots.emplace_back(mix(mix(0, options.seed), vertex), vertex);
  }
  std::ranges::sort(lots);
  const auto count = static_cast<double>(lots.size());
  const std::int64_t train_end = std::max<std::int64_t>(1, std::llround(options.train * count));
  const std::int64_t val_end = std::llround((options.train + options.val) * count);
  std::vector<SplitBits> splits(dataset.info.vertices);
  for (std::int64_t at = 0; at < std::ssize(lots); ++at)
    splits[lots[at].second] = bit_of(at < train_end ? kTrain : (at < val_end ? kValidation : kTest));
  return splits;
}

void count_classes(std::span<const float> labels, DatasetInfo& info) {
  if (info.vocabulary.task == Task::multiclass) {
    ++info.class_sizes[static_cast<Index>(labels.front())];
    return;
  }
  for (std::size_t output = 0; output < labels.size(); ++output) {
    info.class_sizes[output] += labels[output] == 1 ? 1 : 0;
    info.class_labelled[output] += std::isnan(labels[output]) ? 0 : 1;
  }
}

/// Takes the unlabelled vertices out of the splits, and counts the rest.
void count_labels(Dataset& dataset, bool warn) {
  DatasetInfo& info = dataset.info;
  info.class_sizes.resize(info.vocabulary.outputs);
  info.class_labelled.resize(info.vocabulary.outputs);
  std::int64_t unlabelled = 0;
  for (Index vertex = 0; vertex < info.vertices; ++vertex) {
    SplitBits& splits = dataset.splits[vertex];
    const std::int64_t known = count_known(labels_of(dataset, vertex));
    if (known == 0 && std::exchange(splits, 0) != 0) ++unlabelled;
    for (const Split split : kSplits) {
      if ((splits & bit_of(split)) == 0) continue;
      ++info.split_sizes[split];
      info.split_labels[split] += known;
      if (split == kTrain) count_classes(labels_of(dataset, vertex), info);
    }
  }
  if (info.vocabulary.task == Task::multiclass) std::ranges::fill(info.class_labelled, info.split_sizes[kTrain]);
  if (warn && unlabelled > 0 && info.split_sizes[kTrain] > 0)
    spdlog::warn("the splits select {} unlabelled vertices, which are left out", unlabelled);
}

void take_features(RawDataset& raw, const ReadRequest& request, Dataset& dataset) {
  FeatureSource& features = *raw.features;
  const Vocabulary& trained = request.trained;
  if (features.rows() != dataset.info.vertices) {
    throw InputError({features.name()}, fmt::format("it has {} rows but there are {} vertices; give one row for each",
                                                    features.rows(), dataset.info.vertices));
  }
  if (!raw.feature_names.empty() && std::ssize(raw.feature_names) != features.width()) {
    throw InputError({features.name()},
                     fmt::format("it has {} features and there are {} feature names; give one name for each",
                                 features.width(), raw.feature_names.size()));
  }
  const bool named =
      !raw.feature_names.empty() && !trained.feature_names.empty() && request.options.columns.features.empty();
  if (named && !std::ranges::equal(raw.feature_names, trained.feature_names, {}, lower_case, lower_case)) {
    throw InputError(
        {features.name()},
        fmt::format("the features are {}, and the weights were trained on {}; give the same ones in the same order",
                    quote_some(raw.feature_names), quote_some(trained.feature_names)));
  }
  if (trained.features > 0 && trained.features != features.width()) {
    throw InputError({features.name()},
                     fmt::format("it has {} features, and the weights were trained on {}; give the same ones",
                                 features.width(), trained.features));
  }
  dataset.info.features = survey_features(features, request.options.normalize_features);
  dataset.info.features.plain = raw.features_are_plain;
  dataset.info.vocabulary.features = features.width();
  dataset.info.vocabulary.feature_names = raw.feature_names;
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
        where,
        "it has no features; add numeric columns to a table of the vertices (dataset.nodes), or a file of features "
        "(dataset.features). Topology alone does for graft partition and graft info");
  }

  dataset.splits.resize(info.vertices);
  if (request.required == Requires::features && request.trained.outputs > 0) {
    info.vocabulary = request.trained;
    return dataset;
  }
  if (raw.labels.width == 0) {
    if (request.required != Requires::labels) return dataset;
    throw InputError(where,
                     "it has no labels; give the table of the vertices a column named label, or name one with "
                     "dataset.columns.label");
  }
  const Location labels{raw.labels.origin};
  interpret_labels(std::move(raw.labels), request, dataset);
  dataset.split_is_drawn = raw.splits.empty();
  dataset.splits = dataset.split_is_drawn ? draw_split(dataset, options.split) : std::move(raw.splits);
  count_labels(dataset, request.required == Requires::labels);
  if (request.required != Requires::labels) return dataset;
  if (info.split_sizes[kTrain] == 0)
    throw InputError(labels, "the training split selects no labelled vertex; mark and label at least one");
  if (info.vocabulary.task == Task::multiclass && std::ranges::max(info.class_sizes) == info.split_sizes[kTrain])
    spdlog::warn("all training vertices are in one class; note that the label -1 means unlabelled");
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
  dataset.info.edges = dataset.graph.entries();
  return dataset;
}

Dataset load_dataset(const DatasetOptions& options, Requires required, const Vocabulary& trained) {
  const ReadRequest request{options, required, trained};
  return interpret(read_raw(request), request);
}

std::map<std::string, std::string> fingerprint(const Dataset& dataset) {
  const auto text = [](std::uint64_t hash) { return fmt::format("{:016x}", hash); };
  const Csr& graph = dataset.graph;
  std::vector<float> labels = dataset.labels;
  std::ranges::replace_if(labels, [](float label) { return std::isnan(label); }, NAN);  // of any sign
  return {{"edges", text(hash_of(graph.weights, hash_of(graph.columns, hash_of(graph.offsets))))},
          {"features", text(mix(dataset.info.features.hash, dataset.info.features.normalized ? 1 : 0))},
          {"labels", text(hash_of(labels, static_cast<std::uint64_t>(dataset.info.vocabulary.task)))},
          {"splits", text(hash_of(dataset.splits))}};
}

bool looks_stored_one_way(const Csr& graph) {
  bool has_edge = false;
  for (Index target = 0; target < graph.rows(); ++target) {
    for (const Index source : graph[target]) {
      if (source != target && graph.find(source, target) >= 0) return false;
      has_edge = has_edge || source != target;
    }
  }
  return has_edge;
}

}  // namespace graft
