#include "runtime/src/ops/relation_operations.hpp"

#include <ATen/ops/empty_like.h>
#include <ATen/ops/zeros_like.h>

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
void multiply_backward(Device& device, const Segment& segment, ConstMatrix gradient, const Tensors& inputs,
                       const Tensors& gradients) {
  const PackedMatrix packed =
      gradients[1].defined() ? device.pack(segment.weight_in(inputs[0]), false) : PackedMatrix();
  const BackwardTerm term{.in = {segment.of(inputs[1])},
                          .weight = &packed,
                          .in_gradient = segment.of(gradients[1]),
                          .weight_gradient = segment.weight_in(gradients[0])};
  device.multiply_backward({&term, 1}, {gradient}, {segment.rows});
}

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
              multiply_backward(device, segment, segment.of(gradient), saved, gradients);
            return gradients;
          },
          Rule::kInputs};
}

Rule multiply_and_sum_bundles(Device& device, const std::shared_ptr<const PreparedStep>& step,
                              const std::shared_ptr<const MergedBundles>& merged, bool rows_are_trained) {
  const std::vector<Segment> segments = segments_of(step->step().bundles.offsets);
  const auto forward = [&device, step, merged, segments](const Tensors& in) {
    return sum_rows(device, merged ? merged->rows_of_target : step->bundles_of_target(),
                    multiplied(device, segments, in[0], in[1]));
  };
  const auto backward = [&device, step, merged, segments, rows_are_trained](const at::Tensor& gradient,
                                                                            const Tensors& saved) {
    Tensors gradients{at::zeros_like(saved[0]), rows_are_trained ? saved[1].detach() : at::Tensor()};
    for (const Segment& segment : segments) {
      const at::Tensor of_segment = merged ? sum_rows(device, merged->targets_of_row[segment.relation], gradient)
                                           : gather_rows(device, step->step().bundles[segment.relation], gradient);
      multiply_backward(device, segment, matrix_of(of_segment), saved, gradients);
    }
    return gradients;
  };
  return {forward, backward, Rule::kInputs};
}

}  // namespace graft
