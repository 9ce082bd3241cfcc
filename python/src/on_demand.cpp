#include <ATen/ops/empty.h>

#include <algorithm>

#include "python/src/adapters.hpp"
#include "runtime/src/task/link/decoding.hpp"
#include "runtime/src/train/passes_on_demand.hpp"

/// The passes of an attached model.
namespace graft::python {
namespace {

PassFunction pass_function_of(const py::object& function) {
  return [held = Held(function)](const Pass& pass) {
    return held.with([&](const py::object& call) { return call(pass).template cast<std::int64_t>(); });
  };
}

std::vector<Index> indices_of(const at::Tensor& numbers) {
  const at::Tensor narrow = numbers.to(at::kCPU, at::kInt).contiguous();
  const std::span listed(narrow.data_ptr<Index>(), narrow.numel());
  return {listed.begin(), listed.end()};
}

void bind_planned_pass(py::module_& module) {
  const auto forward = [](PreparedPass& pass, const py::object& function) {
    PassFunction held = pass_function_of(function);
    const py::gil_scoped_release released;
    pass.forward(std::move(held));
  };
  const auto backward = [](PreparedPass& pass, const std::vector<at::Tensor>& outputs,
                           const std::vector<at::Tensor>& gradients, const std::vector<at::Tensor>& parameters) {
    pass.backward(outputs, gradients, parameters);
  };
  const auto vertices = [](const PreparedPass& pass) {
    at::Tensor ids = at::empty({std::ssize(pass.vertices())}, at::kLong);
    std::ranges::transform(pass.vertices(), ids.data_ptr<std::int64_t>(), [](GlobalId id) { return to_integer(id); });
    return ids;
  };
  const auto ranks_json = [](const PreparedPass& pass, const std::vector<std::string>& reports) {
    std::vector<RankReport> ranks(reports.size());
    std::ranges::transform(reports, ranks.begin(), [](const std::string& one) { return deserialize<RankReport>(one); });
    return graft::ranks_json(ranks, pass.plan());
  };
  py::class_<PreparedPass, std::shared_ptr<PreparedPass>>(module, "PreparedPass")
      .def("forward", forward)
      .def("backward", backward, WithoutGil())
      .def("sum", &PreparedPass::sum, WithoutGil())
      .def("vertices", vertices)
      .def("predicted_seconds", [](const PreparedPass& pass) { return pass.plan().predicted_epoch_seconds; })
      .def("ranks_json", ranks_json);
}

}  // namespace

void bind_passes_on_demand(py::module_& module) {
  bind_planned_pass(module);

  const auto add_graph = [](PassesOnDemand& passes, const py::dict& arrays) {
    MemoryArrays in_memory = arrays_of(arrays);
    const py::gil_scoped_release released;
    return passes.add_graph(std::move(in_memory));
  };
  const auto plan = [](PassesOnDemand& passes, int graph, const py::object& traced, std::vector<at::Tensor> parameters,
                       bool trains, const std::optional<at::Tensor>& targets, bool reads_earlier_rows) {
    PassKind kind{pass_function_of(traced), std::move(parameters), trains, {}, reads_earlier_rows};
    if (targets) kind.targets = indices_of(*targets);
    const py::gil_scoped_release released;
    return passes.plan(graph, kind);
  };
  py::class_<PassesOnDemand>(module, "PassesOnDemand")
      .def("add_graph", add_graph)
      .def("plan", plan)
      .def("report", [](const PassesOnDemand& passes) { return py::bytes(serialize(passes.report())); })
      .def("device", [](const PassesOnDemand& passes) { return passes.device().str(); });

  module.def("pair_dots", [](const at::Tensor& rows, const at::Tensor& sources, const at::Tensor& targets) {
    return score_pairs(cpu_device(), nullptr, rows, {indices_of(sources), indices_of(targets), {}});
  });
  py::class_<PooledTensors>(module, "PooledTensors").def(py::init<>());
}

}  // namespace graft::python
