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
};

/// Gives the dataset's schema what the model's keys decide: the width of learned rows, and of a link task's embeddings.
void fit_to_model(const ModelOptions& model, DataSchema& schema);

/// What a job does with its dataset.
enum class DataUse : std::uint8_t { training, evaluation, prediction };

using RawReader = std::function<RawDataset(const ReadRequest&)>;

/// How a job's dataset is to be read, for its model and for any weights that it starts from.
ReadRequest request_for(const Config& config, Requires required, const WeightNotes& notes);

/// `make_model` serves to find the number of outputs of weights that do not state it. Throws InputError.
Inputs read_inputs(const Config& config, DataUse use, const ModelMaker& make_model, const GivenModel& given,
                   const RawReader& read = read_raw);

/// All that is chosen for a job on this dataset.
std::vector<Choice> choices_for(const Config& config, DataUse use, const Inputs& inputs);

/// Gives the dataset the outputs of a model that has its own. Throws InputError if its labels need others.
void fit_outputs(const GivenModel& given, Dataset& dataset);

}  // namespace graft
