#include "runtime/src/task/vertex_scorer.hpp"

#include <ATen/ops/empty_like.h>
#include <ATen/ops/tensor.h>

#include "runtime/src/device/tensors.hpp"
#include "runtime/src/task/batch_order.hpp"
#include "runtime/src/task/prediction_tables.hpp"
#include "runtime/src/task/scorer.hpp"

namespace graft {
namespace {

at::Tensor unscaled(const TargetScale& scale, const at::Tensor& outputs) {
  if (scale.empty() || !outputs.defined()) return outputs;
  const auto like_outputs = [&](const std::vector<double>& values) {
    return at::tensor(values, at::kFloat).to(outputs.device());
  };
  return (outputs * like_outputs(scale.deviations)) + like_outputs(scale.means);
}

/// The labels of the rows that a pass gives.
class LabelledRows {
 public:
  /// `rows` are positions in the `supervision`. The `vertices` must outlive it.
  LabelledRows(const VertexSettings& settings, const ScoringSite& site, const Supervision& supervision,
               std::span<const Index> rows, std::span<const GlobalId> vertices)
      : settings_(settings), purpose_(site.purpose), vertices_(vertices), device_(site.exchange.device->sibling()) {
    for (const Index row : rows) given_.add(supervision.labels, supervision.splits, row);
    const TargetScale& scale = settings.info->schema.target_scale;
    if (scale.empty()) return;
    scale.apply(scaled_.emplace(given_).labels);
  }

  const Supervision& given() const { return given_; }

  Later<MetricCounts> observe(const at::Tensor& outputs, Split split, Counting counting) const {
    return settings_.metrics->observe(*device_, matrix_of(outputs), as_trained(), split, counting);
  }

  Later<double> loss(const at::Tensor& outputs, Split split, const at::Tensor& gradient, double share = 1) const {
    return settings_.objective->loss(*device_, matrix_of(outputs), as_trained(), split, matrix_of(gradient), share);
  }

  /// On a GPU, making the copies waits for nothing.
  Outputs with_labels(const at::Tensor& outputs) {
    if (!tensors_.labels.defined()) tensors_ = make_tensors();
    return {unscaled(settings_.info->schema.target_scale, outputs),
            tensors_.labels.clone(),
            tensors_.vertices.clone(),
            tensors_.train_mask.clone(),
            tensors_.val_mask.clone(),
            tensors_.test_mask.clone()};
  }

 private:
  const Supervision& as_trained() const { return scaled_ ? *scaled_ : given_; }

  Outputs make_tensors() const {
    const DatasetInfo& info = *settings_.info;
    const std::int64_t rows = std::ssize(vertices_);
    std::vector<std::int64_t> vertices(rows);
    std::ranges::transform(vertices_, vertices.begin(), to_integer);

    at::Tensor labels = at::tensor(given_.labels, floats_on(*device_)).view({rows, info.label_width()});
    if (info.schema.task == LabelKind::multiclass) labels = labels.view({rows}).nan_to_num(-1).to(at::kLong);
    const at::Tensor splits = at::tensor(given_.splits, at::kByte).to(labels.device());
    // A pass covers only its own splits in full.
    const auto mask = [&](Split split) {
      return splits.bitwise_and((split == kTrain) == (purpose_ == kTraining) ? bit_of(split) : 0).ne(0);
    };
    return {.labels = labels,
            .vertices = at::tensor(vertices, at::kLong).to(labels.device()),
            .train_mask = mask(kTrain),
            .val_mask = mask(kValidation),
            .test_mask = mask(kTest)};
  }

  VertexSettings settings_;
  Purpose purpose_;
  std::span<const GlobalId> vertices_;
  Supervision given_;
  std::optional<Supervision> scaled_;
  Outputs tensors_;
  std::unique_ptr<Device> device_;
};

class VertexBatch final : public Batch {
 public:
  /// It has these `rows` of the `planned` ones, and this `share` of all training vertices.
  VertexBatch(const VertexSettings& settings, const ScoringSite& site, LabelledRows& planned,
              std::span<const Index> rows, double share)
      : settings_(settings), site_(&site), labelled_(&planned), rows_(rows.begin(), rows.end()), share_(share) {}

  PassScope scope() const override { return {.targets = rows_}; }

  void restrict_to(const PreparedSchedule& pass) override {
    const std::span<const Index> results = pass.results();
    labelled_ =
        &restricted_.emplace(settings_, *site_, labelled_->given(), results, std::span(pass.ids).first(results.size()));
  }

  TrainingLoss loss(const at::Tensor& outputs, TimeSpent& /*time*/) override {
    const at::Tensor gradient = at::empty_like(outputs);
    const auto counted = labelled_->observe(outputs, kTrain, Counting::for_metrics);
    const auto value = labelled_->loss(outputs, kTrain, gradient, share_);
    return {outputs, gradient, [counted, value] {
              MetricCounts counts = counted();
              counts.loss = value();
              return counts;
            }};
  }

  MetricCounts count(const at::Tensor& outputs) override {
    return labelled_->observe(outputs, kTrain, Counting::for_metrics)();
  }
  Outputs with_labels(const at::Tensor& outputs, TimeSpent& /*time*/) override {
    return labelled_->with_labels(outputs);
  }

 private:
  VertexSettings settings_;
  const ScoringSite* site_;
  LabelledRows* labelled_;
  std::vector<Index> rows_;
  double share_;
  std::optional<LabelledRows> restricted_;
};

class VertexScorer final : public Scorer {
 public:
  VertexScorer(const VertexSettings& settings, const ScoringSite& site, const Supervision& of_shard)
      : settings_(settings),
        site_(site),
        labelled_(settings, site, of_shard, site.rows.shard_rows, site.rows.vertices) {
    if (site.purpose != kTraining || !settings.batching->restricts()) return;
    for (Index row = 0; row < count_of(site.rows.shard_rows); ++row) {
      if ((labelled_.given().splits[row] & bit_of(kTrain)) == 0) continue;
      training_rows_.push_back(row);
      numbers_.push_back(of_shard.training_numbers.empty() ? 0 : of_shard.training_numbers[site.rows.shard_rows[row]]);
    }
    order_.emplace(numbers_, *settings.batching, hash_of(std::string_view("batches"), settings.seed));
  }

  std::unique_ptr<Batch> batch(std::int64_t update) override {
    const Batching& batching = *settings_.batching;
    return std::make_unique<VertexBatch>(
        settings_, site_, labelled_, order_ ? pick(training_rows_, (*order_)(update)) : std::vector<Index>(),
        static_cast<double>(batching.labels_in(update)) / static_cast<double>(batching.labels));
  }

  std::vector<MetricCounts> count(const at::Tensor& outputs, std::span<const Split> splits, Counting counting,
                                  TimeSpent& /*time*/) override {
    std::vector<MetricCounts> by_split(kSplits.size());
    for (const Split split : splits) {
      MetricCounts& counts = by_split[split] = labelled_.observe(outputs, split, counting)();
      if (counts.rows > 0 && std::ranges::count(settings_.metrics->names(), Metric(Metric::loss)) > 0)
        counts.loss = labelled_.loss(outputs, split, at::empty_like(outputs))();
    }
    return by_split;
  }

  at::Tensor in_units_of_labels(const at::Tensor& outputs) const override {
    return unscaled(settings_.info->schema.target_scale, outputs);
  }

  Outputs with_labels(const at::Tensor& outputs, TimeSpent& /*time*/) override {
    return labelled_.with_labels(outputs);
  }

  void write_predictions(const PredictionFiles& files, const at::Tensor& /*outputs*/) override {
    if (site_.exchange.transport->rank() == 0)
      write_prediction_table(files, files.folder / "logits.npy", settings_.info->schema);
  }

 private:
  VertexSettings settings_;
  ScoringSite site_;
  LabelledRows labelled_;
  // These are for updates that restrict their passes.
  std::vector<Index> training_rows_;
  std::vector<std::int64_t> numbers_;
  std::optional<BatchOrder> order_;
};

}  // namespace

std::shared_ptr<Scorer> make_vertex_scorer(const VertexSettings& settings, const ScoringSite& site) {
  return std::make_shared<VertexScorer>(settings, site, deserialize<Supervision>(*site.supervision));
}

}  // namespace graft
