#include "runtime/src/job/inputs.hpp"

#include <algorithm>
#include <utility>

#include "datasets/src/readers/load_dataset.hpp"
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

}  // namespace

Inputs read_inputs(const Config& config, Purpose purpose, const ModelMaker& make_model) {
  const bool predicts = purpose == kPrediction;
  Inputs inputs;
  if (!config.model.init_from.empty()) inputs.weights = read_weights(config.model.init_from);
  const DataSchema& trained = inputs.weights.notes.schema;
  inputs.dataset = load_dataset(config.dataset, predicts ? Requires::features : Requires::labels, trained);
  if (!predicts) return inputs;

  inputs.dataset.labels.clear();
  if (trained.outputs == 0) {
    DataSchema& schema = inputs.dataset.info.schema;
    const std::int64_t outputs = count_outputs(make_model, schema, inputs.weights.tensors);
    if (std::exchange(schema.outputs, outputs) != outputs) schema.output_names.clear();
    if (config.dataset.task != LabelKind::multiclass) schema.task = config.dataset.task.value_or(schema.task);
  }
  return inputs;
}

}  // namespace graft
