#pragma once

#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>
#include <torch/csrc/utils/pybind.h>

#include <memory>
#include <utility>

#include <graft/core/error.hpp>

/// The module graft._engine. Whatever may wait for another rank runs without the GIL, because the progress thread logs
/// through Python, and the ranks of a check are threads.
namespace graft::python {

namespace py = pybind11;

using WithoutGil = py::call_guard<py::gil_scoped_release>;

void bind_passes(py::module_& module);
void bind_passes_on_demand(py::module_& module);
void bind_jobs(py::module_& module);
void bind_check(py::module_& module);

py::object input_error_type();

/// A Python object that code without the GIL may copy, call and destroy.
class Held {
 public:
  explicit Held(py::object object)
      : object_(new py::object(std::move(object)), [](const py::object* held) {
          const py::gil_scoped_acquire gil;
          delete held;  // NOLINT(*-owning-memory): this is the owner's deleter
        }) {}

  /// Returns `use(object)`. Python's InputError becomes the engine's, so that the ranks can agree on it.
  auto with(const auto& use) const {
    const py::gil_scoped_acquire gil;
    try {
      return use(*object_);
    } catch (const py::error_already_set& error) {
      if (error.matches(input_error_type())) throw InputError(py::str(error.value()));
      throw;
    }
  }

 private:
  std::shared_ptr<py::object> object_;
};

}  // namespace graft::python
