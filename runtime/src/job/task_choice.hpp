#pragma once

#include "runtime/src/job/inputs.hpp"
#include "runtime/src/task/task.hpp"

namespace graft {

/// The dataset's task, with those of the keys that count for this kind of job. Throws InputError if they do not suit
/// it.
std::unique_ptr<Task> make_task(const Config& config, JobKind kind, const DatasetInfo& info, const Trace& trace);

}  // namespace graft
