#pragma once

#include "core/src/config/config.hpp"
#include "datasets/src/data/data_schema.hpp"

namespace graft {

/// Names the keys of the model and its training that are set, and that this job has no use for. They are no error, so
/// that one configuration serves to compare models.
void warn_of_idle_keys(const Config& config, const DataSchema& schema);

}  // namespace graft
