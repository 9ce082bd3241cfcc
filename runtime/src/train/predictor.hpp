#pragma once

#include "comm/src/transport/transport.hpp"
#include "core/src/config/config.hpp"
#include "runtime/src/job/pass_in_blocks.hpp"
#include "runtime/src/model/backend.hpp"
#include "runtime/src/model/registry.hpp"
#include "runtime/src/task/scorer.hpp"

namespace graft {

struct SetUp;

/// One rank's part of some vertices' outputs, in the units of the labels and on its device.
struct Prediction {
  at::Tensor scores;
  std::vector<GlobalId> places;  // of its rows among those vertices
};

/// A model that is ready to score any vertices. Its calls are collective, and compute only what those need. No
/// `vertices` stand for all rows that the job's Scorer has.
class Predictor {
 public:
  /// `ready` must outlive it.
  explicit Predictor(const SetUp& ready, Purpose purpose = kPrediction);

  /// Those that its Scorer takes.
  at::Tensor outputs(Embeddings& embeddings);
  /// The `embeddings` get the same rows for the names that they have. Without a `time`, a dated graph has all its rows.
  Prediction operator()(std::span<const Index> vertices, Embeddings& embeddings, std::optional<double> time = {});
  /// Rank 0 gets all ranks' scores in the order of the `vertices`, in the host's memory.
  at::Tensor gather(std::span<const Index> vertices, std::optional<double> time);
  Scorer& scorer() const { return *scorer_; }

 private:
  PassInBlocks& passes();
  /// `run` is called if the rank has work. The scores lie on the device.
  at::Tensor score(Embeddings& embeddings, const std::function<at::Tensor(PassRequest, TimeSpent&)>& run) const;

  const SetUp* ready_;
  Purpose purpose_;
  std::shared_ptr<Scorer> scorer_;
  std::unique_ptr<PassInBlocks> passes_;  // these two from their first use
  std::unique_ptr<RowFinder> row_of_;
};

/// Throws InputError unless there are weights for the `command` to run.
void require_weights(const std::string& command, const Config& config, const GivenModel& given);

/// Collective: runs the weights of model.init_from, or else the given model's own, on the vertices that the keys under
/// `predict` need, and has rank 0 write the results.
void predict(Transport& transport, const Config& config, const GivenModel& given = {});

/// Collective: the same, but rank 0 writes the metrics of the predictions into summary.json, and returns its folder.
std::filesystem::path evaluate(Transport& transport, const Config& config, const GivenModel& given = {});

/// Collective: from each rank's `own` counts in full, by Split. Only rank 0 gets it.
Assessment assess_together(const SetUp& ready, const std::vector<MetricCounts>& own);

}  // namespace graft
