#include "datasets/src/readers/load_dataset.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/src/config/override_text.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/encode/degree_features.hpp"
#include "datasets/src/encode/label_checks.hpp"
#include "datasets/src/encode/label_copies.hpp"
#include "datasets/src/encode/labels.hpp"
#include "datasets/src/encode/links/link_splits.hpp"
#include "datasets/src/encode/splits.hpp"
#include "datasets/src/encode/subjects/dating.hpp"
#include "datasets/src/encode/subjects/labelled_pairs.hpp"
#include "datasets/src/readers/dataset_features.hpp"
#include "datasets/src/readers/unused_input.hpp"

namespace graft {
namespace {

constexpr std::int64_t kSampledEdges = 100'000;
/// Citation graphs, which people use as undirected ones, have up to 6% of their reverses; web graphs have a quarter.
constexpr double kOneWayBelow = 0.1;

/// How to get a table of vertices where the folder has tables that were not read, or else `otherwise`.
std::string table_remedy(const JoinedTables& tables, const std::string& otherwise) {
  if (tables.origin.unread_tables.empty()) return otherwise;
  std::vector<std::string> names;
  names.reserve(tables.origin.unread_tables.size());
  for (const std::filesystem::path table : tables.origin.unread_tables) names.push_back(table.filename());
  return fmt::format(
      "the tables {} are not read. If one lists the vertices, name it, "
      "as in {}",
      quote_some(names), override_text("dataset.nodes", {tables.origin.unread_tables.front()}));
}

/// Degrees stand in for features, unless the user seems to have meant others.
void require_degrees_will_do(const JoinedTables& tables, const ReadRequest& request) {
  const Location where{dataset_path(request.options)};
  if (request.trained.features_are_degrees || request.required == Requires::topology) return;
  if (request.trained.features > 0)
    throw InputError(where, fmt::format("it has no features, and the weights were trained on {}; {}",
                                        request.trained.features, table_remedy(tables, "give the same ones")));
  if (request.learns_rows) return;
  if (!tables.origin.unread_tables.empty() && !request.asks_for_links())
    throw InputError(where, "it has no features; " + table_remedy(tables, ""));
  const bool are_arrays = tables.origin.text_columns.empty();
  const std::vector<std::string>& unused = are_arrays ? tables.origin.unknown_arrays : tables.origin.text_columns;
  if (unused.empty() || request.options.encode.scope == EncodeScope::all) return;
  throw InputError(
      where, fmt::format("it has no features, and {} are not used; {}", quote_some(unused),
                         are_arrays ? "name the array of features x, or set dataset.encode=auto to train on the degrees"
                                    : "set dataset.encode=auto to make features of them, or list them in "
                                      "dataset.columns.ignore to train on the degrees"));
}

void refuse_without_labels(const JoinedTables& tables, const ReadRequest& request) {
  const std::string& likeliest = tables.labels.likeliest_column;
  if (request.required == Requires::labels && !tables.types.relations.empty() && tables.labels.origin.empty()) {
    const char* const how = !tables.types.have_own_columns ? "name their table with dataset.nodes"
                            : tables.origin.is_from_tables ? "give one type of dataset.vertices a label"
                                                           : "give one type a y";
    throw InputError({dataset_path(request.options)},
                     fmt::format("it has no labels; {}, or set dataset.task=link to predict its edges", how));
  }
  const std::string remedy = table_remedy(
      tables, "give the table of the vertices a column named label, or name one with " +
                  (likeliest.empty() ? "dataset.columns.label" : override_text("dataset.columns.label", {likeliest})));
  const Location where{dataset_path(request.options)};
  if (request.required == Requires::labels)
    throw InputError(where,
                     "it has no labels; " + remedy +
                         (tables.labels.origin.empty() ? ", or set dataset.task=link to predict its edges" : ""));
  if (request.required == Requires::topology && tables.has_features() &&
      (!tables.origin.unread_tables.empty() || !likeliest.empty()))
    spdlog::warn("{}: it has no labels; {}", where.file.string(), remedy);
}

bool differs_from_training(const Dataset& dataset, const ReadRequest& request) {
  const std::uint64_t trained = request.trained.training.split_hash;
  return trained != 0 && trained != split_hash(dataset);
}

/// Those of the files, and else by time or at random.
void settle_splits(JoinedTables& tables, const ReadRequest& request, const Location& labels, Dataset& dataset) {
  const SplitOptions& options = request.options.split;
  const DataSchema& schema = dataset.info.schema;
  if (!tables.splits.empty()) {
    dataset.splits = std::move(tables.splits);
    if (request.required != Requires::features) refuse_overlap(dataset, labels);
    if (!schema.labels_pairs || schema.times.is_dated) return;
    request.log->use({"split.val", "split.seed"});
    if (draw_validation(options, dataset))
      request.log->choose(
          {"dataset.split.val", "", "the files have no validation split, so one is drawn from the training pairs"});
    return;
  }
  if (schema.times.is_dated) {
    dataset.splits = split_labels_by_time(request, dataset);
    if (!dataset.splits.empty()) return;
  }

  dataset.split_is_drawn = true;
  request.log->use({"split.method", "split.train", "split.val", "split.seed"});
  dataset.splits = draw_split(dataset, options);
  request.log->choose({"dataset.split.seed", "",
                       fmt::format("the split is drawn, with about {} for training", percent_text(options.train))});
}

/// No vertex is tested on that the weights have seen. When they are only evaluated, all others of a drawn split can be.
void respect_earlier_training(const ReadRequest& request, const Location& where, Dataset& dataset) {
  if (!request.seen) {
    if (differs_from_training(dataset, request))
      refuse_unknown_overlap(dataset, request.options.split, where,
                             "mark the unseen vertices as test in a column named split");
    return;
  }
  const bool tests_all =
      request.only_evaluates && dataset.split_is_drawn && request.options.split.method != SplitMethod::by_id;
  for (SplitBits& splits : dataset.splits) splits = tests_all && splits != 0 ? bit_of(kTest) : splits;
  const std::int64_t moved =
      keep_seen_out_of_test(*request.seen, dataset.split_is_drawn || request.runs_weights, dataset);
  if (moved > 0 && !tests_all)
    request.log->choose(
        {"model.init_from", "", fmt::format("{} vertices that these weights have seen are not held out", moved)});
}

void scale_targets(const JoinedTables& tables, const ReadRequest& request, Dataset& dataset) {
  if (dataset.info.schema.task != LabelKind::regression || dataset.labels.empty()) return;
  request.log->use({"scale_targets"});
  TargetScale& scale = dataset.info.schema.target_scale;
  const Toggle wish = request.options.scale_targets;
  if (request.trained.task == LabelKind::regression && request.trained.outputs == dataset.info.schema.outputs) {
    scale = request.trained.target_scale;
  } else if (wish == Toggle::on ||
             (wish == Toggle::automatic && tables.origin.is_from_tables && !request.runs_weights)) {
    scale = fit_target_scale(dataset);
  }
  if (wish == Toggle::automatic)
    request.log->choose({"dataset.scale_targets", scale.empty() ? "false" : "true",
                         scale.empty() ? "" : "the targets are scaled for training, and reported in your units"});
  if (scale.empty() && request.required == Requires::labels && !request.runs_weights) warn_of_large_targets(dataset);
}

/// Sets the labels and the splits. Returns the splits with their unlabelled vertices.
std::vector<SplitBits> take_labels(JoinedTables& tables, const ReadRequest& request, Dataset& dataset) {
  dataset.splits.resize(dataset.label_rows());
  if (tables.labels.width == 0) {
    refuse_without_labels(tables, request);
    return std::move(tables.splits);
  }

  const Location labels{tables.labels.origin};
  interpret_labels(std::move(tables.labels), request, dataset);
  settle_splits(tables, request, labels, dataset);
  respect_earlier_training(request, labels, dataset);

  std::vector<SplitBits> splits = dataset.splits;
  const std::int64_t left_out = count_splits(dataset);
  if (request.only_evaluates || request.required == Requires::features) return splits;
  if (request.required == Requires::labels && dataset.info.split_sizes[kTrain] == 0)
    throw InputError(labels, "the training split selects no labelled vertex; mark and label at least one");
  if (request.required == Requires::labels && left_out > 0 && !dataset.info.schema.times.is_dated)
    spdlog::warn("the splits select {} unlabelled vertices, which are left out", left_out);
  warn_of_splits(dataset, request.options);
  return splits;
}

/// Weights that name their outputs need no labels to predict, so nothing in those stands in the way.
PredictionContext read_prediction_context(JoinedTables& tables, const ReadRequest& request, Dataset& dataset) {
  if (tables.labels.width == 0) return {.splits = std::move(tables.splits)};
  ReadRequest as_they_are{.options = request.options,
                          .required = Requires::features,
                          .only_evaluates = true,
                          .runs_weights = true,
                          .seen = request.seen};
  as_they_are.options.task = request.options.task.value_or(request.trained.task);
  as_they_are.log->time_forms = request.log->time_forms;
  PredictionContext context{.splits = tables.splits};
  Dataset labelled{.info = dataset.info,
                   .subjects = dataset.subjects,
                   .ids = std::move(dataset.ids),
                   .ids_are_positions = dataset.ids_are_positions};
  try {
    context.splits = take_labels(tables, as_they_are, labelled);
    if (!request.seen && labelled.split_is_drawn && request.options.split.method != SplitMethod::by_id &&
        differs_from_training(labelled, request))
      context.splits.clear();
    context.schema = labelled.info.schema;
    context.labels = std::move(labelled.labels);
  } catch (const InputError& error) {
    spdlog::debug("the predictions come without labels: {}", error.what());
  }
  dataset.ids = std::move(labelled.ids);
  return context;
}

void require_subjects_as_trained(const JoinedTables& tables, const ReadRequest& request, const DataSchema& schema) {
  const Location where{dataset_path(request.options)};
  const DataSchema& trained = request.trained;
  if (request.has_trained_schema() && !trained.is_link() && schema.labels_pairs != trained.labels_pairs)
    throw InputError(where,
                     fmt::format("the weights predict labels of {0}; give it labels of {0}, as in their training",
                                 trained.labels_pairs ? "pairs" : "vertices"));
  if (trained.times.is_dated && !trained.is_link() && !schema.times.is_dated)
    throw InputError(where, "the weights were trained on dated labels; give these times too");
  const bool has_times = !tables.vertex_times.empty() || !tables.links.times.empty();
  if (has_times && !schema.times.is_dated && tables.labels.width > 0 && request.reads_times() &&
      !is_link_task(tables, request))
    throw InputError(where,
                     "its rows are dated and its labels are not, so each label would see the rows that came after it; "
                     "give the labels times, or leave the rows' times out if all rows came before all labels");
}

/// A column can be a copy only of labels that are columns of the same rows.
void check_for_label_copies(const JoinedTables& tables, const ReadRequest& request, const Dataset& dataset) {
  if (!dataset.info.schema.has_subjects()) return refuse_label_copies(tables, request, dataset);
  if (dataset.info.schema.labels_pairs || !request.options.labels.file.empty() || !tables.origin.is_from_tables ||
      tables.origin.is_imported || dataset.labels.empty())
    return;
  const Index first = dataset.subjects.vertices.front();
  Dataset by_vertex{.info = dataset.info,
                    .labels = std::vector<float>(dataset.info.vertices * dataset.info.label_width(), NAN),
                    .splits = std::vector<SplitBits>(dataset.info.vertices),
                    .vertex_types = dataset.vertex_types};
  std::ranges::copy(dataset.labels, by_vertex.labels.begin() + (first * dataset.info.label_width()));
  std::ranges::copy(dataset.splits, by_vertex.splits.begin() + first);
  refuse_label_copies(tables, request, by_vertex);
}

void take_relations(const JoinedTables& tables, Dataset& dataset) {
  const Index count = tables.types.relation_count();
  const RelationEdges& edges = dataset.relations = merge_by_relation(tables.edges, dataset.graph.rows(), count);
  dataset.info.relation_sizes.resize(count);
  for (Index bundle = 0; const Index relation : edges.relations.columns)
    dataset.info.relation_sizes[relation] += edges.sources.degree(bundle++);
}

}  // namespace

Dataset interpret_vertices(JoinedTables& tables, const ReadRequest& request) {
  *request.log = tables.log;
  Dataset dataset{.format = tables.origin.format,
                  .ids = std::exchange(tables.ids, VertexIds(tables.ids.size())).names(),
                  .ids_are_positions = tables.ids_are_positions,
                  .seen_before = request.seen};
  DatasetInfo& info = dataset.info;
  info.vertices = tables.ids.size();
  info.split_sizes = info.split_labels = std::vector<std::int64_t>(kSplits.size());
  if (info.vertices == 0)
    throw InputError({dataset_path(request.options)}, "it has no vertex; check that this is the graph's file");
  require_encoded_columns(tables, request);
  if (!tables.has_features()) require_degrees_will_do(tables, request);
  info.schema.types = tables.types;
  info.type_sizes.resize(tables.types.vertices.size());
  for (const Index type : tables.vertex_types) ++info.type_sizes[type];
  dataset.vertex_types = std::move(tables.vertex_types);

  dataset.subjects = std::move(tables.subjects);
  info.schema.times = {.is_dated = tables.origin.is_dated, .are_dates = request.log->time_forms.are_dates()};
  info.schema.labels_pairs = !dataset.subjects.targets.empty() || (request.predicts() && request.trained.labels_pairs);
  require_subjects_as_trained(tables, request, info.schema);

  const bool follows_weights = request.required == Requires::features && request.trained.outputs > 0;
  std::vector<SplitBits> splits;
  if (is_link_task(tables, request)) {
    take_links(tables, request, dataset);
  } else if (follows_weights) {
    dataset.splits.resize(dataset.label_rows());
    dataset.prediction_context = read_prediction_context(tables, request, dataset);
    splits = dataset.prediction_context.splits;
  } else {
    splits = take_labels(tables, request, dataset);
    scale_targets(tables, request, dataset);
    check_for_label_copies(tables, request, dataset);
    if (request.required == Requires::features) dataset.prediction_context = {info.schema, dataset.labels, splits};
  }

  if (info.schema.labels_pairs) hold_out_labelled_pairs(tables, splits, dataset);
  if (info.schema.times.is_dated) date_vertices(tables, request, dataset);
  if (info.schema.has_subjects()) splits.clear();  // they hold out no vertex

  report_unused_keys(tables, request, dataset);
  take_features(tables, request, splits, dataset);
  // Vertices without ids may be known only by their features.
  if (request.seen && dataset.ids_are_positions && !dataset.labels.empty()) {
    respect_earlier_training(request, {dataset_path(request.options)}, dataset);
    count_splits(dataset);
  }
  take_edge_features(tables, request, splits, dataset);
  const GraphTypes types = info.schema.types;
  if (follows_weights && info.schema.is_link() == request.trained.is_link()) info.schema = request.trained;

  info.schema.types = types;

  if (request.required == Requires::features) {
    dataset.prediction_context.types = types;
    dataset.prediction_context.vertex_types = dataset.vertex_types;
  }
  dataset.choices = request.log->choices;
  return dataset;
}

Dataset interpret(JoinedTables tables, const ReadRequest& request) {
  Dataset dataset = interpret_vertices(tables, request);
  dataset.info.weighted = tables.edges.weighted;
  const bool is_dated = dataset.info.schema.times.is_dated;
  tables.edges.weighted = tables.edges.weighted && request.required != Requires::topology && !is_dated;
  MergedEdges merged = merge_edges(tables.edges, static_cast<Index>(dataset.info.vertices),
                                   request.options.merge_weights, [&](Index vertex) { return dataset.id_of(vertex); });
  dataset.graph = std::move(merged.graph);
  dataset.repeated_edges = merged.repeated;
  DatasetInfo& info = dataset.info;
  info.edges = dataset.graph.entries();
  if (!tables.types.relations.empty()) take_relations(tables, dataset);
  if (info.has_history()) take_history(tables, request, dataset);
  info.labels_are_on_edges = has_labels_on_edges(dataset);
  if (info.edges > 0) {
    info.last_source = std::ranges::max(dataset.graph.columns);
    info.last_target = std::ranges::lower_bound(dataset.graph.offsets, info.edges) - dataset.graph.offsets.begin() - 1;
  }
  info.one_way = !tables.origin.is_undirected && !tables.sends_both_ways &&
                 reciprocity(dataset.graph, 1 + (info.edges / kSampledEdges)) < kOneWayBelow;

  if (request.required == Requires::labels) {
    TrainingData& training = info.schema.training;
    training = {.is_known = true,
                .shift = training.shift,
                .weighted = info.weighted,
                .one_way = info.one_way,
                .split_hash = split_hash(dataset)};
  }
  return dataset;
}

Dataset load_dataset(const DatasetOptions& options, Requires required, const DataSchema& trained) {
  const ReadRequest request{options, required, trained};
  Dataset dataset = interpret(read_tables(request), request);
  if (!dataset.features && required != Requires::topology) use_degrees_as_features(dataset, options);
  return dataset;
}

}  // namespace graft
