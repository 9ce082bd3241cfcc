#pragma once

#include "core/src/config/config.hpp"
#include "datasets/src/readers/load_dataset.hpp"
#include "runtime/src/model/registry.hpp"
#include "runtime/src/model/weights_file.hpp"

namespace graft {

/// What rank 0 reads for a job.
struct Inputs {
  Dataset dataset;
  SavedWeights weights;                         // of model.init_from, if that is set
  std::shared_ptr<FeatureSource> learned_rows;  // from those, if the model has any
  std::vector<Choice> choices;                  // all that is chosen for the job
};

enum class JobKind : std::uint8_t { train, evaluate, predict, partition };

struct InputRequest {
  const Config& config;
  JobKind kind;
  const GivenModel& given;
  const ModelMaker& make_model;  // to find the number of outputs of weights that do not state it
};

using TableReader = std::function<JoinedTables(const ReadRequest&)>;

/// How a job's dataset is to be read, for its model and for any weights that it starts from.
ReadRequest request_for(const Config& config, Requires required, const WeightNotes& notes);

/// Throws InputError.
Inputs read_inputs(const InputRequest& job, const TableReader& read = read_tables);

/// Makes the inputs of one training job those of another with the same dataset, unless its model needs others.
bool adapt_inputs(const InputRequest& job, Inputs& inputs);

/// Whether the dataset has anything to learn.
inline bool can_train(const Dataset& dataset) { return !dataset.labels.empty() || dataset.info.schema.is_link(); }

}  // namespace graft
