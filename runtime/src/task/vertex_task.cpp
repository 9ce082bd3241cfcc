#include "runtime/src/task/vertex_task.hpp"

#include <cmath>
#include <numbers>
#include <utility>

#include "runtime/src/task/metrics.hpp"
#include "runtime/src/task/prediction_tables.hpp"
#include "runtime/src/task/vertex_rows.hpp"

namespace graft {
namespace {

class VertexScorer final : public Scorer {
 public:
  VertexScorer(const Objective& objective, const Metrics& metrics, Supervision supervision, const Device& device)
      : objective_(&objective), metrics_(&metrics), supervision_(std::move(supervision)), device_(device.sibling()) {}

  Later<double> loss(ConstMatrix outputs, Split split, Matrix gradient) override {
    return objective_->loss(*device_, outputs, supervision_, split, gradient);
  }

  Later<MetricCounts> count(ConstMatrix outputs, Split split, Counting counting) override {
    return metrics_->observe(*device_, outputs, supervision_, split, counting);
  }

 private:
  const Objective* objective_;
  const Metrics* metrics_;
  Supervision supervision_;
  std::unique_ptr<Device> device_;
};

class VertexTask final : public Task {
 public:
  VertexTask(DatasetInfo info, const TrainOptions& options)
      : info_(std::move(info)), objective_(options, info_), metrics_(options, info_) {}

  void warn_of_blind_metrics() const override { metrics_.warn_if_blind(); }

  std::vector<PurposeBits> needed_outputs(const Dataset& dataset) const override {
    std::vector<PurposeBits> needed(dataset.splits.size(), bit_of(kPrediction));
    for (std::size_t vertex = 0; const SplitBits splits : dataset.splits) {
      if ((splits & bit_of(kTrain)) != 0) needed[vertex] |= bit_of(kTraining);
      if ((splits & (bit_of(kValidation) | bit_of(kTest))) != 0) needed[vertex] |= bit_of(kEvaluation);
      ++vertex;
    }
    return needed;
  }

  void add_loss_cost(Workload& training) const override {
    constexpr Work kWorkPerClass{.flops = 500};  // the softmax and its gradient
    const auto classes = static_cast<double>(info_.schema.outputs);
    training.steps.back().backward.per_target += classes * kWorkPerClass;
    training.steps.back().target_bytes += 3 * classes * sizeof(float);
  }

  std::string supervision_for(const Dataset& dataset, std::span<const GlobalId> vertices) const override {
    Supervision supervision;
    for (const GlobalId vertex : vertices) supervision.add(dataset.labels, dataset.splits, to_integer(vertex));
    return serialize(supervision);
  }

  std::unique_ptr<Scorer> scorer(const std::string& supervision, const OutputRows& rows,
                                 const Device& device) const override {
    return std::make_unique<VertexScorer>(objective_, metrics_, select_supervision(supervision, rows), device);
  }

  const std::vector<Metric>& metrics() const override { return metrics_.names(); }

  void report(const MetricCounts& counts, Split split, std::vector<Figure>& figures) const override {
    metrics_.report(counts, split, figures);
  }

  Assessment assess(std::span<const MetricCounts> counts) const override { return metrics_.assess(counts); }

  std::optional<double> loss_of_guessing() const override {
    if (info_.schema.task == LabelKind::regression) return {};
    return info_.schema.task == LabelKind::multiclass ? std::log(info_.schema.outputs) : std::numbers::ln2;
  }

  void write_predictions(Transport& transport, const PredictionFiles& files, const OutputRows& rows,
                         ConstMatrix outputs) const override {
    write_vertex_rows(transport, files.folder / "logits.npy", info_.vertices, rows.vertices, outputs);
    if (transport.rank() == 0) write_prediction_table(files, files.folder / "logits.npy", info_.schema);
  }

 private:
  DatasetInfo info_;
  Objective objective_;
  Metrics metrics_;
};

}  // namespace

std::unique_ptr<Task> make_vertex_task(const DatasetInfo& info, const TrainOptions& options) {
  return std::make_unique<VertexTask>(info, options);
}

Supervision select_supervision(const std::string& supervision, const OutputRows& rows) {
  const auto of_shard = deserialize<Supervision>(supervision);
  Supervision selected;
  for (const Index row : rows.shard_rows) selected.add(of_shard.labels, of_shard.splits, row);
  return selected;
}

}  // namespace graft
