#include "runtime/src/ops/edge_operations.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/div.h>
#include <ATen/ops/empty_like.h>

#include <limits>

#include "runtime/src/device/tensors.hpp"

namespace graft {
namespace {

using Tensors = Rule::Tensors;

constexpr EdgeEffort kReductionEffort{.streamed = 1.5, .stored = 2, .merge = EdgeEffort::kSum};
RowTraits exact_rows() { return {.is_exact = true}; }

/// (left * right).sum(0)
at::Tensor column_products(Device& device, const at::Tensor& left, const at::Tensor& right) {
  const at::Tensor sums = new_matrix(device, 2, left.size(1));
  const at::Tensor zeros = left.new_zeros({left.size(1)});
  device.sum_columns(matrix_of(left), {matrix_of(right), zeros.data_ptr<float>()}, matrix_of(sums));
  return sums[1];
}

}  // namespace

at::Tensor EdgeOperations::sum_into_targets(const at::Tensor& of_edges, const RowTraits& traits) const {
  return parts_.sum(sum_rows(*device_, edges_->index.edges_of_target, of_edges), traits);
}

at::Tensor EdgeOperations::spread_from_targets(const at::Tensor& of_targets, const RowTraits& traits) const {
  return gather_rows(*device_, edges_->index.target_of_edge, parts_.hand_to_pieces(of_targets, traits));
}

EdgeOperation EdgeOperations::gather_sources() const {
  const Rule rule{
      [*this](const Tensors& in) { return gather_rows(*device_, edges_->index.sources_of_target.columns, in[0]); },
      [*this](const at::Tensor& gradient, const Tensors&) {
        return Tensors{sum_rows(*device_, edges_->index.edges_of_source, gradient)};
      }};
  return {.rule = rule, .effort = {.read = 1, .streamed = 2, .stored = 2}};
}

EdgeOperation EdgeOperations::gather_targets() const {
  const Rule rule{[*this](const Tensors& in) { return spread_from_targets(in[0]); },
                  [*this](const at::Tensor& gradient, const Tensors&) { return Tensors{sum_into_targets(gradient)}; }};
  return {.rule = rule, .effort = {.streamed = 2, .stored = 1, .merge = EdgeEffort::kSum}};
}

EdgeOperation EdgeOperations::sum_messages() const {
  const Rule rule{
      [*this](const Tensors& in) { return sum_into_targets(in[0]); },
      [*this](const at::Tensor& gradient, const Tensors&) { return Tensors{spread_from_targets(gradient)}; }};
  return {.rule = rule, .effort = kReductionEffort};
}

/// Values that tie share the gradient equally, on whichever rank they are.
Rule EdgeOperations::maximum(bool of_sources, bool zero_ties) const {
  const Csr* rows = of_sources ? &edges_->index.sources_of_target : &edges_->index.edges_of_target;
  return {[*this, rows](const Tensors& in) { return parts_.maximum(maximum_of_rows(*device_, *rows, in[0])); },
          [*this, rows, of_sources, zero_ties](const at::Tensor& gradient, const Tensors& saved) {
            const at::Tensor most = parts_.hand_to_pieces(saved[1], exact_rows());
            at::Tensor ties = at::empty_like(most);
            device_->count_ties(*rows, matrix_of(saved[0]), matrix_of(most), matrix_of(ties));
            at::Tensor shares = parts_.sum(std::move(ties), exact_rows());
            if (zero_ties) shares.add_(saved[1] == 0);
            at::div_out(shares, gradient, shares.clamp_min_(1));
            shares = parts_.hand_to_pieces(shares);
            const at::Tensor result = at::empty_like(saved[0]);
            device_->spread_over_ties(of_sources ? edges_->index.targets_of_source : edges_->targets_of_edge(),
                                      matrix_of(saved[0]), matrix_of(most), matrix_of(shares), matrix_of(result));
            return Tensors{result};
          },
          Rule::kBoth};
}

EdgeOperation EdgeOperations::maximum_of_messages(bool zero_ties) const {
  return {.rule = maximum(false, zero_ties), .effort = {.streamed = 3, .stored = 2, .merge = EdgeEffort::kMaximum}};
}

EdgeOperation EdgeOperations::maximum_of_sources(bool zero_ties) const {
  return {.rule = maximum(true, zero_ties), .effort = {.read = 2, .streamed = 0.2, .merge = EdgeEffort::kMaximum}};
}

/// leaky_relu(z) is z times its slope, so the attention's gradient needs no further pass over the edges.
EdgeOperation EdgeOperations::additive_scores(float slope) const {
  const auto handed = std::make_shared<at::Tensor>();  // the targets' rows, with those of the pieces
  const Rule rule{
      [*this, slope, handed](const Tensors& in) {
        *handed = parts_.hand_to_pieces(in[1].detach());
        at::Tensor scores = new_matrix(*device_, edges_->size(), in[0].size(0));
        device_->additive_scores(edges_->index, {matrix_of(in[2]), matrix_of(*handed), matrix_of(in[0]), slope},
                                 matrix_of(scores));
        return scores;
      },
      [*this, slope, handed](const at::Tensor& gradient, const Tensors& saved) {
        const at::Tensor targets = std::exchange(*handed, {});
        const at::Tensor of_sources = new_matrix(*device_, saved[2].size(0), saved[2].size(1));
        const at::Tensor of_targets = new_matrix(*device_, targets.size(0), targets.size(1));
        device_->sum_slopes(edges_->index, {matrix_of(saved[2]), matrix_of(targets), matrix_of(saved[0]), slope},
                            matrix_of(gradient), matrix_of(of_sources), matrix_of(of_targets));
        const at::Tensor attention = saved[0].flatten();
        return Tensors{
            (column_products(*device_, of_sources, saved[2]) + column_products(*device_, of_targets, targets))
                .view_as(saved[0]),
            parts_.sum(of_targets.mul_(attention)), of_sources.mul_(attention)};
      },
      Rule::kInputs};
  return {.rule = rule, .effort = {.read = 2, .streamed = 0.2, .merge = EdgeEffort::kSum}};
}

/// Each piece sends its highest score and its sum of exponentials, and gets the whole target's back.
Rule EdgeOperations::split_softmax() const {
  return {[*this](const Tensors& in) {
            const Exponentials own(*device_, edges_->index, in[0]);
            const at::Tensor sums = sum_rows(*device_, edges_->index.edges_of_target, own.terms);
            own.shifts.masked_fill_(sums == 0, std::numeric_limits<float>::lowest());
            const at::Tensor merged = parts_.sum_of_exponentials(at::cat({own.shifts, sums}, 1));
            const auto whole = parts_.hand_to_pieces(merged, exact_rows()).chunk(2, 1);
            const at::Tensor scales = own.shifts.sub_(whole[0]).exp_().div_(whole[1]);
            return own.terms.mul_(gather_rows(*device_, edges_->index.target_of_edge, scales));
          },
          [*this](const at::Tensor& gradient, const Tensors& saved) {
            const at::Tensor weighted = gradient * saved[0];
            return Tensors{weighted.addcmul_(
                saved[0], spread_from_targets(sum_into_targets(weighted, exact_rows()), exact_rows()), -1)};
          },
          Rule::kOutput};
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
  return {.rule = parts_.are_split() ? split_softmax() : rule,
          .effort = {.streamed = 6, .stored = 1, .merge = EdgeEffort::kSoftmax}};
}

EdgeOperation EdgeOperations::weighted_sum(const Epilogue& following) const {
  const Rule rule{[*this, following](const Tensors& in) {
                    at::Tensor out = new_matrix(*device_, edges_->index.sources_of_target.rows(), in[1].size(1));
                    device_->weighted_sum(edges_->index, matrix_of(in[0]), matrix_of(in[1]), matrix_of(out));
                    return parts_.sum(std::move(out), {.epilogue = following});
                  },
                  [*this](const at::Tensor& gradient, const Tensors& saved) {
                    Tensors result{at::empty_like(saved[0]), at::empty_like(saved[1])};
                    device_->weighted_sum_backward(edges_->index, matrix_of(saved[0]), matrix_of(saved[1]),
                                                   matrix_of(parts_.hand_to_pieces(gradient)), matrix_of(result[0]),
                                                   matrix_of(result[1]));
                    return result;
                  },
                  Rule::kInputs};
  return {.rule = rule,
          .effort = {.read = 1,
                     .streamed = 0.3,  // for a weight for each head
                     .merge = EdgeEffort::kSum,
                     .kept_share = 1 - following.drop_probability,
                     .gradient_density = density_after(following.relu, following.drop_probability)}};
}

at::Tensor EdgeOperations::column(std::vector<float> StepEdges::* member) const {
  const std::vector<float>& values = (*edges_).*member;
  return tensor_of(*device_, device_->resident({values.data(), std::ssize(values), 1}));
}

}  // namespace graft
