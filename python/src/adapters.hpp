#pragma once

#include "core/src/io/memory_array.hpp"
#include "python/src/bindings.hpp"
#include "runtime/src/train/customization.hpp"

/// The package's objects behind the engine's interfaces. The caller holds the GIL, and the results need none.
namespace graft::python {

/// From contiguous NumPy arrays, which must outlive the result.
MemoryArrays arrays_of(const py::dict& arrays);

/// From a `GivenModule`, or None.
GivenModel given_model_of(const py::object& model);

/// Each may be None. They are a `GivenModule`, the class `SplitLoss` with its function bound, a `GivenOptimizer`, and
/// two functions of a line of metrics.jsonl. The `options` must outlive the result.
struct PythonParts {
  py::object model;
  py::object loss;
  py::object optimizer;
  py::object after_epoch;
  py::object show_progress;
};
Customization customization_of(const PythonParts& parts, const TrainOptions& options);

}  // namespace graft::python
