#include "runtime/src/model/weights.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include <graft/core/error.hpp>
#include <graft/runtime/model.hpp>

#include "runtime/src/device/tensors.hpp"

namespace graft {

namespace {

torch::OrderedDict<std::string, at::Tensor> state_of(const Model& model) {
  auto state = model.named_parameters();
  state.update(model.named_buffers());
  return state;
}

std::vector<NamedTensor> export_tensors(const torch::OrderedDict<std::string, at::Tensor>& tensors) {
  std::vector<NamedTensor> weights;
  for (const auto& named : tensors) {
    const at::Tensor& tensor = named.value();
    weights.push_back({named.key(), tensor.sizes().vec(), values_of(tensor), !tensor.is_floating_point()});
  }
  return weights;
}

}  // namespace

std::vector<NamedTensor> export_weights(const Model& model) { return export_tensors(state_of(model)); }
std::vector<NamedTensor> export_parameters(const Model& model) { return export_tensors(model.named_parameters()); }
std::vector<NamedTensor> export_buffers(const Model& model) { return export_tensors(model.named_buffers()); }

void import_weights(Model& model, const std::vector<NamedTensor>& weights, const std::filesystem::path& origin) {
  const auto mismatch = [&](const std::string& cause) {
    return InputError({origin}, cause + "; the keys under model, and the classes, must be those of the weights");
  };
  const auto parameters = state_of(model);
  for (const auto& parameter : parameters) {
    const auto stored = std::ranges::find(weights, parameter.key(), &NamedTensor::name);
    if (stored == weights.end()) throw mismatch(fmt::format("the model's '{}' is missing", parameter.key()));
    const at::Tensor& target = parameter.value();
    if (target.sizes() != at::IntArrayRef(stored->shape)) {
      throw mismatch(fmt::format("'{}' has the shape [{}] here and [{}] in the model", stored->name,
                                 fmt::join(stored->shape, ", "), fmt::join(target.sizes(), ", ")));
    }
    if (!std::ranges::all_of(stored->values, [](float value) { return std::isfinite(value); })) {
      throw InputError(
          {origin},
          fmt::format("'{}' has a NaN or infinite value; use weights from before training diverged", stored->name));
    }
    target.detach().copy_(at::tensor(stored->values, at::kFloat).view(target.sizes()));
  }

  for (const NamedTensor& stored : weights) {
    if (!parameters.contains(stored.name)) throw mismatch(fmt::format("'{}' is not part of the model", stored.name));
  }
}

}  // namespace graft
