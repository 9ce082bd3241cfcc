#include "runtime/src/task/labelled_rows.hpp"

#include <ATen/ops/empty_like.h>
#include <ATen/ops/tensor.h>

#include "runtime/src/device/tensors.hpp"
#include "runtime/src/task/prediction_tables.hpp"

namespace graft {
namespace {

at::Tensor unscaled(const TargetScale& scale, const at::Tensor& outputs) {
  if (scale.empty() || !outputs.defined()) return outputs;
  const auto like_outputs = [&](const std::vector<double>& values) {
    return at::tensor(values, at::kFloat).to(outputs.device());
  };
  return (outputs * like_outputs(scale.deviations)) + like_outputs(scale.means);
}

}  // namespace

LabelledRows::LabelledRows(const LabelSettings& settings, const ScoringSite& site, const Supervision& supervision,
                           std::span<const Index> rows, std::vector<GlobalId> vertices)
    : settings_(settings),
      purpose_(site.purpose),
      vertices_(std::move(vertices)),
      device_(site.exchange.device->sibling()) {
  for (const Index row : rows) given_.add(supervision.labels, supervision.splits, row);
  const TargetScale& scale = settings.info->schema.target_scale;
  if (!scale.empty()) scale.apply(scaled_.emplace(given_).labels);
}

Later<MetricCounts> LabelledRows::observe(const at::Tensor& outputs, Split split, Counting counting) const {
  return settings_.metrics->observe(*device_, matrix_of(outputs), as_trained(), split, counting);
}

Later<double> LabelledRows::loss(const at::Tensor& outputs, Split split, const at::Tensor& gradient,
                                 double share) const {
  return settings_.objective->loss(*device_, matrix_of(outputs), as_trained(), split, matrix_of(gradient), share);
}

Outputs LabelledRows::with_labels(const at::Tensor& outputs) {
  if (!tensors_.labels.defined()) tensors_ = make_tensors();
  return {unscaled(settings_.info->schema.target_scale, outputs),
          tensors_.labels.clone(),
          tensors_.vertices.clone(),
          tensors_.train_mask.clone(),
          tensors_.val_mask.clone(),
          tensors_.test_mask.clone()};
}

Outputs LabelledRows::make_tensors() const {
  const DatasetInfo& info = *settings_.info;
  const std::int64_t rows = std::ssize(given_.splits);
  std::vector<std::int64_t> numbers(vertices_.size());
  std::ranges::transform(vertices_, numbers.begin(), to_integer);

  at::Tensor labels = at::tensor(given_.labels, floats_on(*device_)).view({rows, info.label_width()});
  if (info.schema.task == LabelKind::multiclass) labels = labels.view({rows}).nan_to_num(-1).to(at::kLong);
  const at::Tensor vertices = at::tensor(numbers, at::kLong).to(labels.device());
  const at::Tensor splits = at::tensor(given_.splits, at::kByte).to(labels.device());
  // A pass covers only its own splits in full.
  const auto mask = [&](Split split) {
    return splits.bitwise_and((split == kTrain) == (purpose_ == kTraining) ? bit_of(split) : 0).ne(0);
  };
  return {.labels = labels,
          .vertices = info.schema.labels_pairs ? vertices.view({rows, 2}) : vertices,
          .train_mask = mask(kTrain),
          .val_mask = mask(kValidation),
          .test_mask = mask(kTest)};
}

TrainingLoss LabelBatch::loss(const at::Tensor& outputs, TimeSpent& /*time*/) {
  const at::Tensor gradient = at::empty_like(outputs);
  const auto counted = labelled().observe(outputs, kTrain, Counting::for_metrics);
  const auto value = labelled().loss(outputs, kTrain, gradient, share_);
  return {outputs, gradient, [counted, value] {
            MetricCounts counts = counted();
            counts.loss = value();
            return counts;
          }};
}

std::vector<MetricCounts> LabelScorer::count(const at::Tensor& outputs, std::span<const Split> splits,
                                             Counting counting, TimeSpent& /*time*/) {
  std::vector<MetricCounts> by_split(kSplits.size());
  for (const Split split : splits) {
    MetricCounts& counts = by_split[split] = labelled().observe(outputs, split, counting)();
    if (counts.rows > 0 && settings_.metrics->has(Metric::loss))
      counts.loss = labelled().loss(outputs, split, at::empty_like(outputs))();
  }
  return by_split;
}

at::Tensor LabelScorer::in_units_of_labels(const at::Tensor& outputs) const {
  return unscaled(settings_.info->schema.target_scale, outputs);
}

void LabelScorer::write_predictions(const PredictionFiles& files, const at::Tensor& /*outputs*/) {
  if (site_.exchange.transport->rank() == 0)
    write_prediction_table(files, files.folder / "logits.npy", settings_.info->schema);
}

}  // namespace graft
