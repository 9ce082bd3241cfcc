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
#include "partition/src/plan/workload.hpp"
#include "runtime/src/device/device.hpp"
#include "runtime/src/task/assessment.hpp"

namespace graft {

/// One rank's outputs in the passes of one purpose.
struct OutputRows {
  std::span<const GlobalId> vertices;
  std::span<const Index> shard_rows;  // their positions among the shard's vertices
};

/// Where predictions go, and what stands beside them. Only rank 0 has the last two.
struct PredictionFiles {
  std::filesystem::path folder;
  TableFormat format = TableFormat::csv;
  std::span<const std::string> ids;  // the user's; empty if they count from 0
  const Answers* answers = nullptr;
};

/// Turns one rank's outputs into its part of a split's loss and metrics.
class Scorer {
 public:
  Scorer() = default;
  Scorer(const Scorer&) = delete;
  Scorer& operator=(const Scorer&) = delete;
  virtual ~Scorer() = default;

  /// Also writes the loss's gradient. Both matrices lie on the device.
  virtual Later<double> loss(ConstMatrix outputs, Split split, Matrix gradient) = 0;
  /// All but the loss. The outputs lie on the device, and live until the result has been taken.
  virtual Later<MetricCounts> count(ConstMatrix outputs, Split split, Counting counting) = 0;
};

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
  virtual void add_loss_cost(Workload& training) const = 0;

  /// What a rank that holds these vertices must know of the right answers, in a form that `scorer` reads.
  virtual std::string supervision_for(const Dataset& dataset, std::span<const GlobalId> vertices) const = 0;
  /// The task must outlive it.
  virtual std::unique_ptr<Scorer> scorer(const std::string& supervision, const OutputRows& rows,
                                         const Device& device) const = 0;

  /// The first decides which epoch is best.
  virtual const std::vector<Metric>& metrics() const = 0;
  /// Appends the metrics that all ranks' counts define.
  virtual void report(const MetricCounts& counts, Split split, std::vector<Figure>& figures) const = 0;
  /// From all ranks' counts in full, by Split.
  virtual Assessment assess(std::span<const MetricCounts> counts) const = 0;
  /// The loss of a model that guesses, if that does not depend on the scale of the data.
  virtual std::optional<double> loss_of_guessing() const = 0;

  /// Collective: rank 0 writes all ranks' outputs.
  virtual void write_predictions(Transport& transport, const PredictionFiles& files, const OutputRows& rows,
                                 ConstMatrix outputs) const = 0;
};

}  // namespace graft
