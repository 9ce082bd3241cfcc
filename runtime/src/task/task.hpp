#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "comm/src/transport/transport.hpp"
#include "core/src/config/config.hpp"
#include "datasets/src/data/dataset.hpp"
#include "partition/src/plan/shard.hpp"
#include "runtime/src/model/tracing/trace.hpp"
#include "runtime/src/task/assessment.hpp"

namespace graft {

/// One rank's outputs in the passes of one purpose.
struct OutputRows {
  std::span<const GlobalId> vertices;
  std::span<const Index> shard_rows;  // their positions among the shard's vertices
  Index owned = 0;                    // the first so many; the others are replicas that its pairs read
};

/// Where predictions go, and what stands beside them. Only rank 0 has the ids and the context.
struct PredictionFiles {
  std::filesystem::path folder;
  TableFormat format = TableFormat::csv;
  std::span<const std::string> ids;  // the user's; empty if they count from 0
  const PredictionContext* prediction_context = nullptr;
  std::span<const Index> vertices;  // that the arrays have a row for; empty for all

  std::int64_t vertex_of(std::int64_t row) const { return vertices.empty() ? row : vertices[row]; }
};

class Scorer;
struct ScoringSite;

/// What the model's outputs are for. The planner and the trainer know labels, losses and metrics through this alone.
class Task {
 public:
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  /// On rank 0, before training: warns of metrics that this dataset cannot give.
  virtual void warn_of_blind_metrics() const = 0;

  /// By vertex: which purposes need its output.
  virtual std::vector<PurposeBits> needed_outputs(const Dataset& dataset) const = 0;
  /// By vertex: the others whose outputs it needs for a purpose; none if it needs only its own.
  virtual std::optional<Csr> pairs_to_read(const Dataset& /*dataset*/, Purpose /*purpose*/) const { return {}; }
  /// Adds its own work to the model's, which is by Purpose.
  virtual void add_costs(const Trace& trace, std::vector<Workload>& workloads) const = 0;
  virtual const Batching& batching() const = 0;
  /// The work of an evaluation besides its pass, over all ranks, if that is worth counting.
  virtual double flops_of_evaluating() const { return 0; }
  /// The one whose outputs cover all splits that an evaluation reports on.
  virtual Purpose purpose_of_evaluating() const = 0;

  /// What the rank with this shard must know of the right answers, in a form that `scorer` reads.
  virtual std::string supervision_for(const Dataset& dataset, const Shard& shard) const = 0;
  /// The task must outlive it.
  virtual std::shared_ptr<Scorer> scorer(const ScoringSite& site) const = 0;

  /// The first decides which epoch is best.
  virtual const std::vector<Metric>& metrics() const = 0;
  /// Appends the metrics that all ranks' counts define.
  virtual void report(const MetricCounts& counts, Split split, std::vector<Figure>& figures) const = 0;
  /// From all ranks' counts in full, by Split.
  virtual Assessment assess(std::span<const MetricCounts> counts) const = 0;
  /// The loss of a model that guesses, if that does not depend on the scale of the data.
  virtual std::optional<double> loss_of_guessing() const = 0;
  virtual Baseline baseline(const Dataset& dataset) const = 0;
};

inline std::int64_t updates_in_epoch(const TrainOptions& options, const Task& task) {
  return options.updates_per_epoch > 0 ? options.updates_per_epoch : task.batching().batches();
}

}  // namespace graft
