#include "runtime/src/task/vertex_scorer.hpp"

#include <ATen/ops/empty_like.h>
#include <ATen/ops/tensor.h>

#include "runtime/src/device/tensors.hpp"
#include "runtime/src/task/prediction_tables.hpp"
#include "runtime/src/task/scorer.hpp"
#include "runtime/src/task/vertex_rows.hpp"

namespace graft {
namespace {

class VertexScorer final : public Scorer {
 public:
  VertexScorer(const DatasetInfo& info, const Objective& objective, const Metrics& metrics, const ScoringSite& site)
      : info_(&info),
        objective_(&objective),
        metrics_(&metrics),
        site_(site),
        device_(site.exchange.device->sibling()) {
    const auto of_shard = deserialize<Supervision>(*site.supervision);
    for (const Index row : site.rows.shard_rows) supervision_.add(of_shard.labels, of_shard.splits, row);
    const TargetScale& scale = info.schema.target_scale;
    if (scale.empty()) return;
    unscaled_labels_ = supervision_.labels;
    for (std::size_t at = 0; float& label : supervision_.labels) {
      const std::size_t target = at++ % scale.means.size();
      label = static_cast<float>((label - scale.means[target]) / scale.deviations[target]);
    }
  }

  TrainingLoss loss(const at::Tensor& outputs, std::int64_t /*update*/, TimeSpent& /*time*/) override {
    const at::Tensor gradient = new_matrix(*device_, outputs.size(0), outputs.size(1));
    const auto counted = metrics_->observe(*device_, matrix_of(outputs), supervision_, kTrain, Counting::for_metrics);
    const auto value = objective_->loss(*device_, matrix_of(outputs), supervision_, kTrain, matrix_of(gradient));
    return {outputs, gradient, [counted, value] {
              MetricCounts counts = counted();
              counts.loss = value();
              return counts;
            }};
  }

  std::vector<MetricCounts> count(const at::Tensor& outputs, std::span<const Split> splits, Counting counting,
                                  TimeSpent& /*time*/) override {
    std::vector<MetricCounts> by_split(kSplits.size());
    for (const Split split : splits) {
      MetricCounts& counts = by_split[split] =
          metrics_->observe(*device_, matrix_of(outputs), supervision_, split, counting)();
      if (counts.rows == 0 || std::ranges::count(metrics_->names(), Metric(Metric::loss)) == 0) continue;
      const at::Tensor gradient = at::empty_like(outputs);
      counts.loss = objective_->loss(*device_, matrix_of(outputs), supervision_, split, matrix_of(gradient))();
    }
    return by_split;
  }

  at::Tensor in_units_of_labels(const at::Tensor& outputs) const override {
    const TargetScale& scale = info_->schema.target_scale;
    if (scale.empty() || !outputs.defined()) return outputs;
    const auto like_outputs = [&](const std::vector<double>& values) {
      return at::tensor(values, at::kFloat).to(outputs.device());
    };
    return (outputs * like_outputs(scale.deviations)) + like_outputs(scale.means);
  }

  /// On a GPU, making the copies waits for nothing.
  Outputs with_labels(const at::Tensor& outputs, std::int64_t /*update*/, TimeSpent& /*time*/) override {
    if (!labelled_.labels.defined()) labelled_ = labelled_rows();
    return {in_units_of_labels(outputs),  labelled_.labels.clone(),   labelled_.vertices.clone(),
            labelled_.train_mask.clone(), labelled_.val_mask.clone(), labelled_.test_mask.clone()};
  }

  void write_predictions(const PredictionFiles& files, const at::Tensor& outputs) override {
    Transport& transport = *site_.exchange.transport;
    const at::Tensor scores = in_units_of_labels(outputs.cpu());
    write_vertex_rows(transport, files.folder / "logits.npy", info_->vertices, site_.rows.vertices,
                      {matrix_of(scores)});
    if (transport.rank() == 0) write_prediction_table(files, files.folder / "logits.npy", info_->schema);
  }

 private:
  Outputs labelled_rows() const {
    const std::int64_t rows = std::ssize(supervision_.splits);
    std::vector<std::int64_t> vertices(rows);
    std::ranges::transform(site_.rows.vertices, vertices.begin(), to_integer);

    at::Tensor labels =
        at::tensor(unscaled_labels_.empty() ? supervision_.labels : unscaled_labels_, floats_on(*device_))
            .view({rows, info_->label_width()});
    if (info_->schema.task == LabelKind::multiclass) labels = labels.view({rows}).nan_to_num(-1).to(at::kLong);
    const at::Tensor splits = at::tensor(supervision_.splits, at::kByte).to(labels.device());
    // A pass covers only its own splits in full.
    const auto mask = [&](Split split) {
      return splits.bitwise_and((split == kTrain) == (site_.purpose == kTraining) ? bit_of(split) : 0).ne(0);
    };
    return {.labels = labels,
            .vertices = at::tensor(vertices, at::kLong).to(labels.device()),
            .train_mask = mask(kTrain),
            .val_mask = mask(kValidation),
            .test_mask = mask(kTest)};
  }

  const DatasetInfo* info_;
  const Objective* objective_;
  const Metrics* metrics_;
  ScoringSite site_;
  Supervision supervision_;
  std::vector<float> unscaled_labels_;  // empty unless those are scaled
  Outputs labelled_;
  std::unique_ptr<Device> device_;
};

}  // namespace

std::shared_ptr<Scorer> make_vertex_scorer(const DatasetInfo& info, const Objective& objective, const Metrics& metrics,
                                           const ScoringSite& site) {
  return std::make_shared<VertexScorer>(info, objective, metrics, site);
}

}  // namespace graft
