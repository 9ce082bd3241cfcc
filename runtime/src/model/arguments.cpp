#include "runtime/src/model/arguments.hpp"

#include <spdlog/fmt/fmt.h>
#include <spdlog/fmt/ranges.h>

#include <graft/core/error.hpp>

#include "runtime/src/model/layer_access.hpp"

namespace graft {
namespace {

void require_shape(const char* name, const at::Tensor& tensor, at::IntArrayRef shape) {
  if (!tensor.defined() || (tensor.sizes() == shape && tensor.scalar_type() == at::kFloat)) return;
  throw ContractError(fmt::format("{} has the shape [{}]; expected float32 of shape [{}]", name,
                                  fmt::join(tensor.sizes(), ", "), fmt::join(shape, ", ")));
}

}  // namespace

Input dense_input(const at::Tensor& values) { return {values, nullptr, values.size(0), values.size(1)}; }

Input input_of(const Rows& h, const at::Tensor& weight) {
  const Csr* pattern = RowsAccess::pattern(h);
  return pattern != nullptr && weight.defined() ? Input{RowsAccess::stored(h), pattern, h.size(), h.width()}
                                                : dense_input(h);
}

void check_parameters(const Parameters& parameters, std::int64_t in_width) {
  const bool has_weight = parameters.weight.defined();
  if (!has_weight && parameters.root_weight.defined()) throw ContractError("root_weight needs a weight beside it");
  const std::int64_t out_width = has_weight && parameters.weight.dim() > 0 ? parameters.weight.size(0) : in_width;
  require_shape("weight", parameters.weight, {out_width, in_width});
  require_shape("root_weight", parameters.root_weight, {out_width, in_width});
  require_shape("bias", parameters.bias, {out_width});
}

void check_relation_weight(const at::Tensor& weight, std::int64_t relations, std::int64_t in_width) {
  if (!weight.defined()) throw ContractError("a product by relation needs a weight");
  require_shape("the weight by relation", weight, {relations, weight.dim() == 3 ? weight.size(1) : 1, in_width});
}

void require_rows(const Rows& h, const Step& step, int index, bool targets_will_do) {
  if (h.size() == step.inputs || (targets_will_do && h.size() == step.targets)) return;
  throw ContractError(
      fmt::format("block {} has {} input rows and {} targets, but was given {} rows; pass each block the result of "
                  "the one before",
                  index, step.inputs, step.targets, h.size()));
}

void require_edge_rows(const at::Tensor& values, std::int64_t edges, int step) {
  if (values.defined() && values.dim() == 2 && values.size(0) == edges && values.size(1) > 0 &&
      values.scalar_type() == at::kFloat)
    return;
  throw ContractError(
      fmt::format("block {} has {} edges, but was given the shape [{}]; expected float32 of shape [edges, width]", step,
                  edges, fmt::join(values.defined() ? values.sizes() : at::IntArrayRef(), ", ")));
}

}  // namespace graft
