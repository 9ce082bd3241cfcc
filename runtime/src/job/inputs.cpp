#include "runtime/src/job/inputs.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <utility>

#include "core/src/config/config_file.hpp"
#include "core/src/graph/marks.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/encode/degree_features.hpp"
#include "datasets/src/table/added_rows.hpp"
#include "datasets/src/tools/tools.hpp"
#include "partition/src/plan/workload.hpp"
#include "runtime/src/job/choices.hpp"
#include "runtime/src/job/saved_rows.hpp"
#include "runtime/src/model/weights.hpp"

namespace graft {
namespace {

/// For weights that do not say: the extent that differs between models of one and of two outputs.
std::int64_t count_outputs(const ModelMaker& make_model, DataSchema schema, std::span<const NamedTensor> weights) {
  const auto shapes_for = [&](std::int64_t outputs) {
    schema.outputs = outputs;
    return export_weights(*make_model(schema));
  };
  const std::vector<NamedTensor> one = shapes_for(1);
  const std::vector<NamedTensor> two = shapes_for(2);
  for (std::size_t i = 0; i < std::min(one.size(), two.size()); ++i) {
    const auto stored = std::ranges::find(weights, one[i].name, &NamedTensor::name);
    if (stored == weights.end() || stored->values.empty() || stored->shape.size() != one[i].shape.size()) continue;
    for (std::size_t axis = 0; axis < one[i].shape.size(); ++axis) {
      if (one[i].shape[axis] == 1 && two[i].shape[axis] == 2)
        return std::min<std::int64_t>(stored->shape[axis], kMaxClasses);
    }
  }
  return 1;
}

/// Labels can be compared only with outputs that mean the same.
void adopt_outputs(const DataSchema& trained, const Config& config, DataSchema& schema) {
  const auto names_of = [](const DataSchema& one) {
    std::vector<std::string> names;
    names.reserve(one.outputs);
    for (std::int64_t output = 0; output < one.outputs; ++output) names.push_back(one.output_name(output));
    return names;
  };
  const bool have_positions =
      schema.output_names.empty() || (trained.output_names.empty() && schema.task != LabelKind::multiclass);
  if (schema.task != trained.task || schema.outputs != trained.outputs ||
      (!have_positions && names_of(schema) != names_of(trained))) {
    throw InputError({dataset_path(config.dataset)},
                     fmt::format("its labels are {} ({}), and the weights predict {} ({}); give it the same, or list "
                                 "the others in dataset.unlabelled",
                                 quote_some(names_of(schema)), name_of(schema.task), quote_some(names_of(trained)),
                                 name_of(trained.task)));
  }
  schema.thresholds = trained.thresholds;
}

/// Gives the dataset the outputs of a model that has its own. Throws InputError if its labels need others.
void fit_outputs(const GivenModel& given, Dataset& dataset) {
  const std::int64_t outputs = given.examine(dataset);
  DatasetInfo& info = dataset.info;
  DataSchema& schema = info.schema;
  if (schema.labels_pairs) schema.embedding_width = outputs;
  if (outputs == schema.outputs || schema.labels_pairs) return;

  // Classes that no vertex has do no harm.
  const bool is_multiclass = schema.task == LabelKind::multiclass;
  if (!dataset.labels.empty() && (!is_multiclass || outputs < schema.outputs)) {
    throw InputError(
        fmt::format("the model gives {} scores for each vertex, and the labels need {}; change its last layer{}",
                    outputs, schema.outputs,
                    is_multiclass && outputs == 1
                        ? ", or set dataset.task to multilabel for one score of yes or no, or to regression"
                        : ""));
  }
  for (std::int64_t added = schema.outputs; !schema.output_names.empty() && added < outputs; ++added)
    schema.output_names.push_back(fmt::format("(unused {})", added));
  if (std::exchange(schema.outputs, outputs) > outputs) schema.output_names.clear();
  for (std::vector<std::int64_t>& sizes : info.class_sizes) sizes.resize(outputs);
  for (std::vector<std::int64_t>& known : info.class_labelled) known.resize(outputs, known.empty() ? 0 : known.front());
}

Requires needs_of(const InputRequest& job) {
  if (job.kind == JobKind::predict) return Requires::features;
  if (job.kind != JobKind::partition) return Requires::labels;
  return job.given && job.config.dataset.task != LabelKind::link ? Requires::features : Requires::topology;
}

/// Starts the choices with those of the reading and of the model, and returns the model's keys under them.
ModelOptions settle_model(const Config& config, Inputs& inputs) {
  const std::vector<Choice> of_model =
      can_train(inputs.dataset) ? choose_model(config, inputs.dataset) : std::vector<Choice>();
  inputs.choices = inputs.dataset.choices;
  std::ranges::copy(of_model, std::back_inserter(inputs.choices));
  return with_choices(config, of_model, model_types()).model;
}

void choose_for_task(const InputRequest& job, Inputs& inputs) {
  const auto add = [&](const std::vector<Choice>& more) {
    std::ranges::copy(more, std::back_inserter(inputs.choices));
  };
  const DatasetInfo& info = inputs.dataset.info;
  const bool classes_are_open = job.kind == JobKind::evaluate && inputs.weights.notes.schema.outputs == 0;
  if (job.kind == JobKind::train || classes_are_open) add(choose_for_rare_classes(job.config.train, info));
  if (job.kind != JobKind::train && job.kind != JobKind::partition) return;
  const std::vector<Choice> batches = choose_batches(job.config, info);
  add(batches);
  if (job.kind == JobKind::train) add(choose_evaluations(with_choices(job.config, batches, model_types()), info));
}

std::vector<Index> vertices_to_compute(const PredictionContext& asked, Index vertices) {
  Marks ends(vertices);
  for (const Pair& pair : asked.pairs) ends.add(std::array{pair.source, pair.target});
  ends.remove(asked.vertices);
  std::vector<Index> needed = asked.vertices;
  std::ranges::copy(ends.rows(), std::back_inserter(needed));
  return needed;
}

void prepare_to_predict(const InputRequest& job, Inputs& inputs) {
  const Config& config = job.config;
  Dataset& dataset = inputs.dataset;
  DataSchema& schema = dataset.info.schema;
  PredictionContext& asked = dataset.prediction_context;
  if (schema.has_subjects()) {
    ask_for_subjects(config.predict, config.dataset, inputs.weights.notes.schema, dataset);
    asked.needed = asked.vertices;
    return;
  }
  if (!schema.is_link() && (!config.predict.pairs.empty() || config.predict.top_k > 0))
    throw InputError(
        "predict.pairs and predict.top_k are for a model that was trained with dataset.task=link; remove them");
  if (!config.predict.vertices.empty())
    asked.vertices = read_asked_vertices(config.predict.vertices, config.dataset, dataset).vertices;
  if (!config.predict.pairs.empty()) asked.pairs = read_asked_pairs(config.predict.pairs, config.dataset, dataset);
  if (config.predict.top_k == 0) asked.needed = vertices_to_compute(asked, static_cast<Index>(dataset.info.vertices));
  if (inputs.weights.notes.schema.outputs > 0 || schema.is_link()) return;

  const std::int64_t outputs =
      job.given ? schema.outputs : count_outputs(job.make_model, schema, inputs.weights.tensors);
  if (std::exchange(schema.outputs, outputs) != outputs) schema.output_names.clear();
  if (config.dataset.task != LabelKind::multiclass) schema.task = config.dataset.task.value_or(schema.task);
}

/// Fills in what a dataset lacks for a model to be traced and planned on it.
void assume_the_rest(const ModelOptions& model, Dataset& dataset) {
  constexpr std::int64_t kAssumedClasses = 16;
  DatasetInfo& info = dataset.info;
  if (!dataset.features && info.schema.learned_width == 0) info.schema.features = info.features.width = model.hidden;
  if (info.schema.outputs == 0) info.schema.outputs = kAssumedClasses;
  if (info.split_sizes[kTrain] == 0) std::ranges::fill(dataset.splits, bit_of(kTrain));
}

}  // namespace

ReadRequest request_for(const Config& config, Requires required, const WeightNotes& notes) {
  return {.options = config.dataset,
          .required = required,
          .trained = notes.schema,
          .learns_rows = learned_width(config.model) > 0,
          .model_reads_edges = info_of(config.model).reads_edge_features,
          .seen = notes.seen};
}

Inputs read_inputs(const InputRequest& job, const TableReader& read) {
  const Config& config = job.config;
  Inputs inputs{.weights = weights_of(config.model)};
  ReadRequest request = request_for(config, needs_of(job), inputs.weights.notes);
  request.only_evaluates = job.kind == JobKind::evaluate;
  request.runs_weights = job.kind == JobKind::evaluate || job.kind == JobKind::predict;
  request.adds_time_features = !job.given;
  request.changed_columns = config.predict.changed_columns;
  if (job.kind == JobKind::predict && !config.predict.add.empty())
    request.added = std::make_shared<AddedRows>(config.predict.add);
  Dataset& dataset = inputs.dataset = interpret(read(request), request);
  DataSchema& schema = dataset.info.schema;
  // One batch of all pairs would come before all edges.
  dataset.info.links_follow_time &=
      Batching{dataset.info.split_sizes[kTrain], batch_size_of(config, dataset.info)}.batches() > 1;

  const ModelOptions model = settle_model(config, inputs);
  const bool runs_model = job.kind != JobKind::partition;
  if (!dataset.features && (learned_width(model) == 0 || schema.times.is_dated) &&
      (runs_model || job.given || can_train(dataset)))
    use_degrees_as_features(dataset, config.dataset);
  schema.learned_width = learned_width(model);
  if (schema.is_link()) schema.outputs = output_width(model);
  if (schema.labels_pairs) schema.embedding_width = output_width(model);
  if (runs_model && request.learns_rows && !model.init_from.empty())
    inputs.learned_rows = take_learned_rows(inputs.weights, dataset, model.init_from);

  const DataSchema& trained = inputs.weights.notes.schema;
  if (job.kind == JobKind::evaluate && trained.outputs > 0 && !schema.is_link()) adopt_outputs(trained, config, schema);
  if (job.kind == JobKind::predict) dataset.labels.clear();
  if (job.given) fit_outputs(job.given, dataset);
  if (job.kind == JobKind::predict) prepare_to_predict(job, inputs);
  if (job.kind == JobKind::partition) assume_the_rest(model, dataset);
  choose_for_task(job, inputs);
  return inputs;
}

bool adapt_inputs(const InputRequest& job, Inputs& inputs) {
  const ModelOptions model = settle_model(job.config, inputs);
  const DataSchema& schema = inputs.dataset.info.schema;
  if (schema.learned_width != learned_width(model)) return false;
  if (schema.decodes_pairs() && !job.given && schema.model_outputs() != output_width(model)) return false;
  if (job.given) job.given.examine(inputs.dataset);
  choose_for_task(job, inputs);
  return true;
}

}  // namespace graft
