#pragma once

#include <memory>
#include <string>

#include "runtime/src/task/task.hpp"

namespace graft {

/// Predicting a class, labels or numbers for each vertex. Throws InputError for metrics or class weights that do not
/// suit the dataset.
std::unique_ptr<Task> make_vertex_task(const DatasetInfo& info, const TrainOptions& options);

}  // namespace graft
