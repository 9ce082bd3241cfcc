#pragma once

#include <memory>
#include <string>

#include "runtime/src/task/objective.hpp"
#include "runtime/src/task/task.hpp"

namespace graft {

/// Predicting a class, labels or numbers for each vertex. Throws InputError for metrics or class weights that do not
/// suit the dataset.
std::unique_ptr<Task> make_vertex_task(const DatasetInfo& info, const TrainOptions& options);

/// The labels and splits of some output rows, from that task's `supervision_for`.
Supervision select_supervision(const std::string& supervision, const OutputRows& rows);

}  // namespace graft
