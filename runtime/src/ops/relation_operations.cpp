#include "runtime/src/ops/relation_operations.hpp"

#include <ATen/ops/empty_like.h>
#include <ATen/ops/zeros_like.h>

#include "core/src/util/invariant.hpp"
#include "runtime/src/device/tensors.hpp"
#include "runtime/src/ops/partial_results.hpp"

namespace graft {
namespace {

using Tensors = Rule::Tensors;

/// One relation's part of some rows.
struct Segment {
  Index relation = 0;
  std::int64_t first = 0;
  std::int64_t rows = 0;

  Matrix of(const at::Tensor& all) const {
    return all.defined() ? Matrix{matrix_of(all).row(first), rows, all.size(1)} : Matrix();
  }
  Matrix weight_in(const at::Tensor& all) const {
    return {all.data_ptr<float>() + (relation % all.size(0) * all.size(1) * all.size(2)), all.size(1), all.size(2)};
  }
};

/// Those that have rows.
std::vector<Segment> segments_of(std::span<const std::int64_t> offsets) {
  std::vector<Segment> segments;
  for (Index relation = 0; relation + 1 < count_of(offsets); ++relation) {
    if (const std::int64_t rows = offsets[relation + 1] - offsets[relation]; rows > 0)
      segments.push_back({relation, offsets[relation], rows});
  }
  return segments;
}

at::Tensor multiplied(Device& device, std::span<const Segment> segments, const at::Tensor& weight,
                      const at::Tensor& in) {
  at::Tensor out = new_matrix(device, in.size(0), weight.size(1));
  for (const Segment& segment : segments) {
    const PackedMatrix packed = device.pack(segment.weight_in(weight), true);
    const ForwardTerm term{{segment.of(in)}, &packed};
    device.multiply({&term, 1}, {}, {segment.rows}, segment.of(out));
  }
  return out;
}

/// Both lists have the weight's and then the rows', and the latter gradient may be undefined.
void multiply_segment_backward(Device& device, const Segment& segment, ConstMatrix gradient, const Tensors& inputs,
                               const Tensors& gradients) {
  const PackedMatrix packed =
      gradients[1].defined() ? device.pack(segment.weight_in(inputs[0]), false) : PackedMatrix();
  const BackwardTerm term{.in = {segment.of(inputs[1])},
                          .weight = &packed,
                          .in_gradient = segment.of(gradients[1]),
                          .weight_gradient = segment.weight_in(gradients[0])};
  device.multiply_backward({&term, 1}, {gradient}, {segment.rows});
}

/// Reduces each bundle, multiplies it by its relation's weight, and adds the products to the target's own.
class ByRelation final : public Operation {
 public:
  ByRelation(Operands operands, const Propagation& propagation, std::shared_ptr<const MergedBundles> merged,
             at::Tensor known_sums)
      : Operation(*propagation.exchange.device, std::move(operands)),
        over_(propagation),
        traits_(traits_of_input(propagation)),
        merged_(std::move(merged)),
        segments_(segments_of(step().bundles.offsets)),
        sums_(std::move(known_sums)) {}

 private:
  const Step& step() const { return over_.prepared->step(); }
  bool has_root() const { return parameters().root_weight.defined(); }
  bool backward_reads_input() const override { return has_root(); }

  at::Tensor compute() override {
    std::optional<Transfer> transfer;
    if (!sums_.defined()) {
      transfer.emplace(over_.exchange, over_.prepared->forward(over_.weighting, input().width), input().width, traits_);
      transfer->send(operand().dense);
      sums_ = new_matrix(step().bundles.entries(), input().width);
      transfer->gather_local(operand().dense, {}, matrix_of(sums_));
    }
    at::Tensor out = has_root() ? multiply_both(operand(), {}, {parameters().root_weight}, {}, step().targets)
                                : new_matrix(step().targets, parameters().weight.size(1));
    if (transfer) transfer->finish(matrix_of(sums_));

    const at::Tensor products = multiplied(device(), segments_, parameters().weight, sums_);
    device().aggregate({.edges = merged_ ? &merged_->rows_of_target : &over_.prepared->bundles_of_target(),
                        .in = matrix_of(products),
                        .out = matrix_of(out),
                        .base = has_root() ? matrix_of(out) : Matrix()});
    if (parameters().bias.defined() || epilogue().makes_zeros())
      device().activate(with_bias(epilogue(), parameters().bias), matrix_of(out), matrix_of(out));
    return out;
  }

  /// The gradient of the sums takes their place.
  void differentiate(const OutputGradient& from, const Parameters& gradients) override {
    const at::Tensor gradient = new_matrix(from.gradient.rows, from.gradient.width);
    device().activate_backward(from.epilogue, from.gradient, from.passed, matrix_of(gradient));
    for (const Segment& segment : segments_) {
      const at::Tensor of_segment = merged_ ? sum_rows(device(), merged_->targets_of_row[segment.relation], gradient)
                                            : gather_rows(device(), step().bundles[segment.relation], gradient);
      multiply_segment_backward(device(), segment, matrix_of(of_segment), {parameters().weight, sums_},
                                {gradients.weight, input_needs_gradient() ? sums_ : at::Tensor()});
    }
    if (input_needs_gradient()) {
      transfer_.emplace(over_.exchange, over_.prepared->backward(over_.weighting, input().width), input().width,
                        traits_);
      transfer_->send(matrix_of(sums_));
    } else {
      sums_.reset();
    }

    const bool to_root = has_root() && input_needs_gradient();
    const PackedMatrix root_weight = pack_for_backward(to_root, parameters().root_weight);
    if (to_root) set_input_gradient(recycle_input());
    const BackwardTerm root{.in = operand(),
                            .weight = &root_weight,
                            .in_gradient = matrix_of(input_gradient()),
                            .weight_gradient = matrix_of(gradients.root_weight)};
    multiply_backward({&root, has_root() ? 1U : 0U},
                      {.gradient = matrix_of(gradient), .bias_gradient = from.bias_gradient}, {step().targets});
  }

  void complete() override {
    const std::int64_t rows_from_root = input_gradient().defined() ? step().targets : 0;
    if (!input_gradient().defined()) set_input_gradient(new_matrix(input().rows, input().width));
    const Matrix gradient = matrix_of(input_gradient());
    present(transfer_).gather_local(matrix_of(sums_), gradient.first(rows_from_root), gradient);
    sums_.reset();
    present(transfer_).finish(gradient);
  }

  Propagation over_;
  RowTraits traits_;
  std::shared_ptr<const MergedBundles> merged_;
  std::vector<Segment> segments_;
  at::Tensor sums_;
  std::optional<Transfer> transfer_;
};

}  // namespace

Rule spread_over_bundles(Device& device, const std::shared_ptr<const PreparedStep>& step) {
  return {[&device, step](const Tensors& in) { return gather_rows(device, step->step().bundles.columns, in[0]); },
          [&device, step](const at::Tensor& gradient, const Tensors&) {
            return Tensors{sum_rows(device, step->bundles_of_target(), gradient)};
          }};
}

Rule sum_bundles(Device& device, const std::shared_ptr<const PreparedStep>& step) {
  return {[&device, step](const Tensors& in) { return sum_rows(device, step->bundles_of_target(), in[0]); },
          [&device, step](const at::Tensor& gradient, const Tensors&) {
            return Tensors{gather_rows(device, step->step().bundles.columns, gradient)};
          }};
}

Rule multiply_by_relation(Device& device, std::span<const std::int64_t> offsets) {
  const std::vector<Segment> segments = segments_of(offsets);
  return {[&device, segments](const Tensors& in) { return multiplied(device, segments, in[0], in[1]); },
          [&device, segments](const at::Tensor& gradient, const Tensors& saved) {
            Tensors gradients{at::zeros_like(saved[0]), at::empty_like(saved[1])};
            for (const Segment& segment : segments)
              multiply_segment_backward(device, segment, segment.of(gradient), saved, gradients);
            return gradients;
          },
          Rule::kInputs};
}

OperationPtr make_propagation_by_relation(Operands operands, const Propagation& propagation,
                                          std::shared_ptr<const MergedBundles> merged, at::Tensor known_sums) {
  return c10::make_intrusive<ByRelation>(std::move(operands), propagation, std::move(merged), std::move(known_sums));
}

}  // namespace graft
