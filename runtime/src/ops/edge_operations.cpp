#include "runtime/src/ops/edge_operations.hpp"

#include <ATen/ops/empty_like.h>

#include "runtime/src/device/tensors.hpp"

namespace graft {
namespace {

using Tensors = Rule::Tensors;

/// With the work that made the messages.
constexpr EdgeEffort kReductionEffort{.streamed = 4, .stored = 2};

}  // namespace

at::Tensor EdgeOperations::gathered(std::span<const Index> rows, const at::Tensor& in) const {
  at::Tensor out = new_matrix(*device_, std::ssize(rows), in.size(1));
  device_->gather_rows(rows, matrix_of(in), matrix_of(out));
  return out;
}

at::Tensor EdgeOperations::summed(const Csr& rows, const at::Tensor& in) const {
  at::Tensor out = new_matrix(*device_, rows.rows(), in.size(1));
  device_->aggregate({&rows, matrix_of(in), matrix_of(out)});
  return out;
}

Rule EdgeOperations::spread(std::span<const Index> row_of_edge, const Csr& edges_of_row) const {
  return {[*this, row_of_edge](const Tensors& in) { return gathered(row_of_edge, in[0]); },
          [*this, rows = &edges_of_row](const at::Tensor& gradient, const Tensors&) {
            return Tensors{summed(*rows, gradient)};
          }};
}

EdgeOperation EdgeOperations::sum_messages() const {
  const Rule rule{[*this](const Tensors& in) { return summed(edges_->index.edges_of_target, in[0]); },
                  [*this](const at::Tensor& gradient, const Tensors&) {
                    return Tensors{gathered(edges_->index.target_of_edge, gradient)};
                  }};
  return {.rule = rule, .effort = kReductionEffort};
}

Rule EdgeOperations::maximum(bool of_sources) const {
  const Csr* rows = of_sources ? &edges_->index.sources_of_target : &edges_->index.edges_of_target;
  return {[*this, rows](const Tensors& in) {
            at::Tensor out = new_matrix(*device_, rows->rows(), in[0].size(1));
            device_->maximum(*rows, matrix_of(in[0]), matrix_of(out));
            return out;
          },
          [*this, rows, of_sources](const at::Tensor& gradient, const Tensors& saved) {
            const at::Tensor result = at::empty_like(saved[0]);
            device_->maximum_backward(*rows, of_sources ? edges_->index.targets_of_source : edges_->targets_of_edge(),
                                      matrix_of(saved[0]), matrix_of(saved[1]), matrix_of(gradient), matrix_of(result));
            return Tensors{result};
          },
          Rule::kBoth};
}

EdgeOperation EdgeOperations::softmax() const {
  const Rule rule{[*this](const Tensors& in) {
                    at::Tensor out = at::empty_like(in[0]);
                    device_->edge_softmax(edges_->index, matrix_of(in[0]), matrix_of(out));
                    return out;
                  },
                  [*this](const at::Tensor& gradient, const Tensors& saved) {
                    const at::Tensor result = at::empty_like(gradient);
                    device_->edge_softmax_backward(edges_->index, matrix_of(saved[0]), matrix_of(gradient),
                                                   matrix_of(result));
                    return Tensors{result};
                  },
                  Rule::kOutput};
  return {.rule = rule, .effort = {.streamed = 6, .stored = 1}};
}

EdgeOperation EdgeOperations::weighted_sum() const {
  const Rule rule{[*this](const Tensors& in) {
                    at::Tensor out = new_matrix(*device_, edges_->index.sources_of_target.rows(), in[1].size(1));
                    device_->weighted_sum(edges_->index, matrix_of(in[0]), matrix_of(in[1]), matrix_of(out));
                    return out;
                  },
                  [*this](const at::Tensor& gradient, const Tensors& saved) {
                    Tensors result{at::empty_like(saved[0]), at::empty_like(saved[1])};
                    device_->weighted_sum_backward(edges_->index, matrix_of(saved[0]), matrix_of(saved[1]),
                                                   matrix_of(gradient), matrix_of(result[0]), matrix_of(result[1]));
                    return result;
                  },
                  Rule::kInputs};
  return {.rule = rule, .effort = {.exchanged = 1}};
}

EdgeOperation EdgeOperations::gather_sources() const {
  return {.rule = spread(edges_->index.sources_of_target.columns, edges_->index.edges_of_source),
          .effort = {.exchanged = 1, .streamed = 2, .stored = 2}};
}

EdgeOperation EdgeOperations::gather_targets() const {
  return {.rule = spread(edges_->index.target_of_edge, edges_->index.edges_of_target),
          .effort = {.streamed = 2, .stored = 1}};
}

EdgeOperation EdgeOperations::maximum_of_messages() const {
  return {.rule = maximum(false), .effort = kReductionEffort};
}

EdgeOperation EdgeOperations::maximum_of_sources() const {
  return {.rule = maximum(true), .effort = {.exchanged = 1, .streamed = 1}};
}

at::Tensor EdgeOperations::column(std::vector<float> StepEdges::* member) const {
  const std::vector<float>& values = (*edges_).*member;
  return tensor_of(*device_, device_->resident({values.data(), std::ssize(values), 1}));
}

}  // namespace graft
