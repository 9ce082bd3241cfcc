#pragma once

#include <graft/runtime/layer.hpp>

#include "partition/src/plan/shard.hpp"
#include "runtime/src/ops/operations.hpp"

/// Between the arguments of the layer API and the operations. The checks throw ContractError.
namespace graft {

Input dense_input(const at::Tensor& values);
/// Sparse rows stay sparse only on their way into a product.
Input input_of(const Rows& h, const at::Tensor& weight);

void check_parameters(const Parameters& parameters, std::int64_t in_width);
void require_rows(const Rows& h, const Step& step, int index, bool targets_will_do);
/// For one that has a matrix for each relation.
void check_relation_weight(const at::Tensor& weight, std::int64_t relations, std::int64_t in_width);

void require_edge_rows(const at::Tensor& values, std::int64_t edges, int step);

}  // namespace graft
