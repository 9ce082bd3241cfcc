#include "comm/src/mpi/mpi_life.hpp"
#include "comm/src/mpi/mpi_wire.hpp"
#include "comm/src/transport/control.hpp"
#include "comm/src/transport/torchrun.hpp"
#include "python/src/bindings.hpp"
#include "python/src/connection.hpp"
#include "runtime/src/job/job_start.hpp"

namespace graft::python {

py::object input_error_type() { return py::module_::import("graft._errors").attr("InputError"); }

namespace {

/// An error that all ranks have at once is marked, since any other must end the job.
void translate(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const AgreedError& error) {
    const py::object type =
        error.status() == kBadInputStatus ? input_error_type() : py::reinterpret_borrow<py::object>(PyExc_RuntimeError);
    const py::object raised = type(error.what());
    raised.attr("on_all_ranks") = true;
    py::set_error(type, raised);
  } catch (const InputError& error) {
    py::set_error(input_error_type(), error.what());
  } catch (const c10::Error& error) {
    py::set_error(PyExc_RuntimeError, message_of(error).c_str());
  }
}

}  // namespace
}  // namespace graft::python

// NOLINTNEXTLINE(*-avoid-c-arrays, *-vararg, misc-*): pybind11's macro
PYBIND11_MODULE(_engine, module) {
  using namespace graft;          // NOLINT(google-build-using-namespace)
  using namespace graft::python;  // NOLINT(google-build-using-namespace)
  py::register_local_exception_translator(translate);

  module.attr("version") = GRAFT_VERSION;
  module.def("mpi_version", mpi_version);
  module.def("compiled_mpi_version", compiled_mpi_version);
  module.def(
      "rank", [] { return uses_mpi() ? world_rank() : Torchrun::find().value_or(Torchrun()).rank; }, WithoutGil());
  module.def(
      "size", [] { return uses_mpi() ? world_size() : Torchrun::find().value_or(Torchrun()).size; }, WithoutGil());
  bind_passes(module);
  bind_passes_on_demand(module);
  bind_jobs(module);
  bind_check(module);
}
