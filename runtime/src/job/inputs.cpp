#include "runtime/src/job/inputs.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <utility>

#include "core/src/config/config_file.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/encode/degree_features.hpp"
#include "datasets/src/tools/tools.hpp"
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

}  // namespace

void fit_to_model(const ModelOptions& model, DataSchema& schema) {
  schema.learned_width = model.learned_width();
  if (schema.is_link()) schema.outputs = model.output_width();
}

void fit_outputs(const GivenModel& given, Dataset& dataset) {
  const std::int64_t outputs = given.examine(dataset);
  DatasetInfo& info = dataset.info;
  DataSchema& schema = info.schema;
  if (outputs == schema.outputs) return;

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

ReadRequest request_for(const Config& config, Requires required, const WeightNotes& notes) {
  return {.options = config.dataset,
          .required = required,
          .trained = notes.schema,
          .learns_rows = config.model.learned_width() > 0,
          .model_reads_edges = config.model.may_read_edge_features(),
          .seen = notes.seen};
}

std::vector<Choice> choices_for(const Config& config, DataUse use, const Inputs& inputs) {
  const Dataset& dataset = inputs.dataset;
  std::vector<Choice> choices = dataset.choices;
  const auto add = [&](const std::vector<Choice>& more) { choices.insert(choices.end(), more.begin(), more.end()); };
  const bool keeps_trained_classes = use == DataUse::evaluation && inputs.weights.notes.schema.outputs > 0;
  if (use == DataUse::training) add(choose_model(config, dataset));
  if (use != DataUse::prediction && !keeps_trained_classes) add(choose_for_rare_classes(config.train, dataset.info));
  if (use == DataUse::training) add(choose_evaluations(config, dataset.info));
  return choices;
}

Inputs read_inputs(const Config& config, DataUse use, const ModelMaker& make_model, const GivenModel& given,
                   const RawReader& read) {
  const bool predicts = use == DataUse::prediction;
  Inputs inputs{.weights = weights_of(config.model)};
  const DataSchema& trained = inputs.weights.notes.schema;
  ReadRequest request = request_for(config, predicts ? Requires::features : Requires::labels, inputs.weights.notes);
  request.only_evaluates = use == DataUse::evaluation;
  request.runs_weights = use != DataUse::training;
  inputs.dataset = interpret(read(request), request);

  const bool is_link = inputs.dataset.info.schema.is_link();
  const ModelOptions model = with_choices(config, choose_model(config, inputs.dataset), model_types()).model;
  if (!inputs.dataset.features && model.learned_width() == 0) use_degrees_as_features(inputs.dataset, config.dataset);
  fit_to_model(model, inputs.dataset.info.schema);
  if (request.learns_rows && !config.model.init_from.empty())
    inputs.learned_rows = take_learned_rows(inputs.weights, inputs.dataset, config.model.init_from);
  if (predicts && !is_link && (!config.predict.pairs.empty() || config.predict.top_k > 0))
    throw InputError(
        "predict.pairs and predict.top_k are for a model that was trained with dataset.task=link; remove them");
  if (predicts && !config.predict.pairs.empty())
    inputs.dataset.answers.pairs = read_asked_pairs(config.predict.pairs, config.dataset, inputs.dataset);

  if (request.only_evaluates && trained.outputs > 0 && !is_link)
    adopt_outputs(trained, config, inputs.dataset.info.schema);
  if (predicts) inputs.dataset.labels.clear();
  if (given) fit_outputs(given, inputs.dataset);

  if (predicts && trained.outputs == 0 && !is_link) {
    DataSchema& schema = inputs.dataset.info.schema;
    const std::int64_t outputs = given ? schema.outputs : count_outputs(make_model, schema, inputs.weights.tensors);
    if (std::exchange(schema.outputs, outputs) != outputs) schema.output_names.clear();
    if (config.dataset.task != LabelKind::multiclass) schema.task = config.dataset.task.value_or(schema.task);
  }
  return inputs;
}

}  // namespace graft
