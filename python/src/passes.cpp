#include <optional>

#include "core/src/graph/ids.hpp"
#include "python/src/bindings.hpp"
#include "runtime/src/model/layer_access.hpp"
#include "runtime/src/model/pass_access.hpp"

/// The layer API, for the translation of a model. Its objects are valid during one pass.
namespace graft::python {
namespace {

using OptionalTensor = std::optional<at::Tensor>;

std::shared_ptr<Dropout> make_dropout(double probability, std::string path, int use) {
  auto dropout = std::make_shared<Dropout>(probability);
  DropoutAccess::set_path(*dropout, std::move(path));
  DropoutAccess::set_use(*dropout, use);
  return dropout;
}

Transform make_transform(const OptionalTensor& weight, const OptionalTensor& root_weight, const OptionalTensor& bias,
                         bool relu, const Dropout* dropout) {
  const at::Tensor none;
  return {weight.value_or(none), root_weight.value_or(none), bias.value_or(none), {relu, dropout}};
}

void bind_values(py::module_& module) {
  py::enum_<Reduce>(module, "Reduce", py::module_local())
      .value("sum", Reduce::sum)
      .value("mean", Reduce::mean)
      .value("symmetric", Reduce::symmetric)
      .value("weighted_sum", Reduce::weighted_sum);
  py::enum_<TensorWork::Rows>(module, "WorkOn", py::module_local())
      .value("inputs", TensorWork::kInputs)
      .value("targets", TensorWork::kTargets)
      .value("edges", TensorWork::kEdges);

  py::class_<Rows>(module, "Rows").def(py::init<at::Tensor>()).def("dense", [](const Rows& rows) {
    return at::Tensor(rows);
  });
  py::class_<Statistics>(module, "Statistics")
      .def_readonly("mean", &Statistics::mean)
      .def_readonly("variance", &Statistics::variance)
      .def_readonly("count", &Statistics::count);
  py::class_<Dropout, std::shared_ptr<Dropout>>(module, "Dropout").def(py::init(&make_dropout));
  py::class_<Transform>(module, "Transform").def(py::init(&make_transform), py::keep_alive<1, 6>());
}

void bind_blocks(py::module_& module) {
  py::class_<EdgeSet>(module, "Edges")
      .def("size", &EdgeSet::size)
      .def("src", &EdgeSet::src, WithoutGil())
      .def("dst", &EdgeSet::dst, WithoutGil())
      .def("weights", &EdgeSet::weights, WithoutGil())
      .def("features", &EdgeSet::features, WithoutGil())
      .def("softmax", &EdgeSet::softmax, WithoutGil())
      .def("dropout", &EdgeSet::dropout, WithoutGil())
      .def("reduce", &EdgeSet::reduce, WithoutGil())
      .def("maximum", &maximum_as_in_torch, WithoutGil())
      .def(
          "maximum_of_sources", [](const EdgeSet& edges, const Rows& h) { return maximum_of_sources(edges, h, true); },
          WithoutGil())
      .def("additive_scores", &EdgeSet::additive_scores, WithoutGil())
      .def("propagate", &EdgeSet::propagate, WithoutGil());

  const auto transform = [](const Block& block, const Rows& h, const Transform& with) -> Rows {
    if (with.weight.defined()) return block.linear(h, with.weight, with.bias, with.activation);
    return block.activate(h, with.activation);
  };
  const auto normalize = [](const Block& block, const Rows& h, const Statistics& statistics, double epsilon,
                            const Transform& with) {
    return block.normalize(h, statistics, with.weight, with.bias, epsilon, with.activation);
  };
  py::class_<Block>(module, "Block")
      .def("num_inputs", &Block::num_inputs)
      .def("num_targets", &Block::num_targets)
      .def("propagate", py::overload_cast<const Rows&, Reduce, const Transform&>(&Block::propagate, py::const_),
           WithoutGil())
      .def("propagate_by_relation", &Block::propagate_by_relation, WithoutGil())
      .def("edges_of", &Block::edges_of)
      .def("transform", transform, WithoutGil())
      .def("mean_over_vertices", &Block::mean_over_vertices, WithoutGil())
      .def("statistics", &Block::statistics, WithoutGil())
      .def("normalize", normalize, WithoutGil())
      .def("edges", [](const Block& block, bool one_loop_each) {
        return block.edges(one_loop_each ? Loops::one_each : Loops::as_given);
      });
}

}  // namespace

void bind_passes(py::module_& module) {
  bind_values(module);
  bind_blocks(module);
  module.attr("MAX_STEPS") = kMaxSteps;

  py::class_<Pass>(module, "Pass")
      .def("features", &Pass::features)
      .def("block", &Pass::block)
      .def("device", [](const Pass& pass) { return PassAccess(pass).device().str(); })
      .def("seed", [](const Pass& pass) { return PassAccess(pass).seed(); })
      .def("is_traced", [](const Pass& pass) { return PassAccess(pass).is_traced(); })
      .def("vertex_ids", [](const Pass& pass) { return PassAccess(pass).vertex_ids(); })
      .def("degrees", [](const Pass& pass) { return PassAccess(pass).degrees(); })
      .def("uniform_draws",
           [](const Pass& pass, std::uint64_t key, const at::Tensor& ids, const std::optional<at::Tensor>& targets,
              std::int64_t width) { return PassAccess(pass).uniform_draws(key, ids, targets, width); })
      .def("source_ids",
           [](const Pass& pass, int step, int relation) { return PassAccess(pass).source_ids(step, relation); })
      .def("target_ids",
           [](const Pass& pass, int step, int relation) { return PassAccess(pass).target_ids(step, relation); })
      .def("target_rows",
           [](const Pass& pass, int step, int relation) { return PassAccess(pass).target_rows(step, relation); })
      .def("multiplicities",
           [](const Pass& pass, int step, int relation) { return PassAccess(pass).multiplicities(step, relation); })
      .def("note_work", [](const Pass& pass, int step, TensorWork::Rows rows, double flops, double read, double written,
                           bool trains) { PassAccess(pass).note_work(step, {rows, flops, read, written, trains}); });
}

}  // namespace graft::python
