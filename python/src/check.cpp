#include "datasets/src/readers/load_dataset.hpp"
#include "python/src/adapters.hpp"
#include "runtime/src/train/observation.hpp"

namespace graft::python {
namespace {

/// Runs a model on a small graph that is cut, and returns its first difference from what PyG computed; empty if there
/// is none. `arrays` have a row of numbers for each vertex as their labels.
std::string compare_with_pyg(const py::object& model, const py::dict& arrays, const at::Tensor& training_scores,
                             const at::Tensor& evaluation_scores, const std::map<std::string, at::Tensor>& gradients,
                             int ranks, double tolerance) {
  Config config{.dataset = {.task = LabelKind::regression, .arrays = arrays_of(arrays)}};
  config.model.type = kGivenModel;
  const ObservedJob job{{.given = given_model_of(model)},
                        [&] { return load_dataset(config.dataset, Requires::labels); }};
  Observation expected{.scores = {{kTrainingScores, training_scores}, {kEvaluationScores, evaluation_scores}}};
  for (const auto& [name, gradient] : gradients) expected.gradients[gradient_name(name)] = gradient;

  const py::gil_scoped_release released;
  return first_difference(expected, observe(job, config, ranks), tolerance, "plain PyG");
}

}  // namespace

void bind_check(py::module_& module) {
  module.def("slopes_of_loss", slopes_of_loss);
  module.def("compare_with_pyg", compare_with_pyg);
}

}  // namespace graft::python
