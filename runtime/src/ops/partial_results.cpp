#include "runtime/src/ops/partial_results.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/sub.h>
#include <ATen/ops/threshold.h>

#include <limits>

#include "runtime/src/device/tensors.hpp"

namespace graft {

at::Tensor gather_rows(Device& device, std::span<const Index> rows, const at::Tensor& in) {
  at::Tensor out = new_matrix(device, std::ssize(rows), in.size(1));
  device.gather_rows(rows, matrix_of(in), matrix_of(out));
  return out;
}

at::Tensor sum_rows(Device& device, const Csr& rows, const at::Tensor& in) {
  at::Tensor out = new_matrix(device, rows.rows(), in.size(1));
  device.aggregate({&rows, matrix_of(in), matrix_of(out)});
  return out;
}

at::Tensor maximum_of_rows(Device& device, const Csr& rows, const at::Tensor& in) {
  at::Tensor out = new_matrix(device, rows.rows(), in.size(1));
  device.maximum(rows, matrix_of(in), matrix_of(out));
  return out;
}

Exponentials::Exponentials(Device& device, const EdgeIndex& edges, const at::Tensor& scores)
    : shifts(maximum_of_rows(device, edges.edges_of_target, scores).clamp_min_(std::numeric_limits<float>::lowest())),
      terms(gather_rows(device, edges.target_of_edge, shifts)) {
  constexpr double kLeastTerm = 1e-26;  // smaller ones would lead to denormal numbers, which are slow to multiply
  at::sub_out(terms, scores, terms);
  at::threshold_(terms.exp_(), kLeastTerm, 0);
}

at::Tensor PartialResults::hand_to_pieces(const at::Tensor& of_targets, const RowTraits& traits) const {
  if (!are_split()) return of_targets;
  const std::int64_t width = of_targets.size(1);
  Transfer transfer(exchange_, edges_->merge->backward(Weighting::sum, width), width, traits);
  transfer.send(matrix_of(of_targets));
  at::Tensor rows = new_matrix(*exchange_.device, edges_->merge->step().inputs, width);
  transfer.gather_local(matrix_of(of_targets), {}, matrix_of(rows));
  transfer.finish(matrix_of(rows));
  return rows;
}

at::Tensor PartialResults::sum(at::Tensor rows, const RowTraits& traits) const {
  if (!are_split()) return rows;
  const std::int64_t width = rows.size(1);
  Transfer transfer(exchange_, edges_->merge->forward(Weighting::sum, width), width, traits);
  transfer.send(matrix_of(rows));
  // A view would do, but autograd lets nothing change a function's result in place if that is one.
  rows.unsafeGetTensorImpl()->set_sizes_contiguous({edges_->rows.own_rows, width});
  transfer.finish(matrix_of(rows));
  return rows;
}

at::Tensor PartialResults::with_incoming(const at::Tensor& rows, RowTraits::Merge merge) const {
  const std::int64_t width = rows.size(1);
  Transfer transfer(exchange_, edges_->merge->forward(Weighting::sum, width), width,
                    {.merge = merge, .is_exact = true});
  transfer.send(matrix_of(rows));
  const ConstMatrix incoming = transfer.wait_for_incoming();
  return incoming.rows == 0 ? rows : at::cat({rows, tensor_of(*exchange_.device, incoming)});
}

at::Tensor PartialResults::maximum(const at::Tensor& rows) const {
  if (!edges_->parts) return rows;
  Device& device = *exchange_.device;
  const at::Tensor floors = tensor_of(device, device.resident({edges_->floors.data(), rows.size(0), 1}));
  const at::Tensor most =
      maximum_of_rows(device, edges_->parts->sources_of_target, with_incoming(rows.add_(floors), RowTraits::kMaximum));
  // No rank knows whether the others' samples have an edge for a target.
  if (edges_->is_sampled) return most.masked_fill_(most == -std::numeric_limits<float>::infinity(), 0);
  const at::Tensor degrees = tensor_of(device, device.resident({edges_->degrees.data(), most.size(0), 1}));
  return most.masked_fill_(degrees == 0, 0);
}

at::Tensor PartialResults::sum_of_exponentials(const at::Tensor& rows) const {
  if (!edges_->parts) return rows;
  const EdgeIndex& parts = *edges_->parts;
  Device& device = *exchange_.device;
  const auto halves =
      gather_rows(device, parts.sources_of_target.columns, with_incoming(rows, RowTraits::kExponentials)).chunk(2, 1);
  const Exponentials scales(device, parts, halves[0].contiguous());
  return at::cat({scales.shifts, sum_rows(device, parts.edges_of_target, scales.terms.mul_(halves[1]))}, 1);
}

}  // namespace graft
