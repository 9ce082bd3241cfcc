#pragma once

#include "core/src/config/config.hpp"
#include "datasets/src/data/dataset.hpp"
#include "partition/src/plan/workload.hpp"
#include "runtime/src/model/registry.hpp"
#include "runtime/src/model/weights_file.hpp"

namespace graft {

/// What rank 0 reads for a job.
struct Inputs {
  Dataset dataset;
  SavedWeights weights;  // of model.init_from, if that is set
};

/// `make_model` serves to find the number of outputs of weights that do not state it. Throws InputError.
Inputs read_inputs(const Config& config, Purpose purpose, const ModelMaker& make_model, const GivenModel& given);

/// Gives the dataset the outputs of a model that has its own. Throws InputError if its labels need others.
void fit_outputs(const GivenModel& given, Dataset& dataset);

}  // namespace graft
