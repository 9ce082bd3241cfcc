#include "runtime/src/ops/costs.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/src/kernels/packed_matrix.hpp"

namespace graft {
namespace {

/// ReLU lets half of the values through at first, and often more as a model learns.
constexpr double kReluDensity = 0.55;
constexpr double kValueBytes = sizeof(float);
/// Taking a value from memory through a tile, or back, relative to reading it in an aggregation.
constexpr double kStreamFactor = 1.4;

/// The same where no product hides the wait for memory, as in LibTorch's element-wise operations.
constexpr double kBareStreamFactor = 3.3;
/// What an operation on edges spends on each, whatever its width, in values that it streams.
constexpr double kValuesForAnEdge = 16;

/// For each row of an operation's result.
struct RowWork {
  Work forward;
  Work backward;
};

Work stream(double values) { return {.bytes = values * kValueBytes * kStreamFactor}; }
Work bare_stream(double values) { return {.bytes = values * kValueBytes * kBareStreamFactor}; }

/// One row's product, whose left side has this density.
Work product(const OperationShape& shape, double density) {
  return {.flops = 2 * shape.in * shape.out * relative_product_cost(density)};
}

Work read_input(const OperationShape& shape) {
  return stream(shape.sparse ? 2 * shape.in * shape.in_density : shape.in);
}

Work product_of_input(const OperationShape& shape) {
  return shape.sparse ? Work{.flops = 6 * shape.in * shape.out * shape.in_density} : product(shape, shape.in_density);
}

/// The share of non-zeros in a partial sum. Most are of a hub's many neighbours, whose zeros are alike only in part.
double density_of_sum(double density) {
  constexpr double kUnlikeTerms = 4;
  return 1 - std::pow(1 - density, kUnlikeTerms);
}

/// The traffic of the input's own rows, with this share of non-zeros.
void add_input_traffic(const OperationShape& shape, double density, Traffic PassWork::* kind, StepWork& step) {
  step.forward.*kind += Traffic::of(shape.in, density);
  if (shape.input_gradient) step.backward.*kind += Traffic::of(shape.in, shape.is_rectified ? density : 1, true);
}

void add_exchange_of_input(const OperationShape& shape, StepWork& step) {
  step.forward.row_bytes += shape.in * kValueBytes;
  if (shape.input_gradient) step.backward.row_bytes += shape.in * kValueBytes;
  add_input_traffic(shape, shape.in_density, &PassWork::of_vertex, step);
  add_input_traffic(shape, density_of_sum(shape.in_density), &PassWork::of_sum, step);
}

void add_exchange_of_products(const OperationShape& shape, StepWork& step) {
  step.forward.row_bytes += shape.out * kValueBytes;
  step.forward.of_vertex += Traffic::of(shape.out);
  step.forward.of_sum += Traffic::of(shape.out, shape.kept_share);
  if (!shape.trains) return;
  step.backward.row_bytes += shape.out * kValueBytes;
  step.backward.of_vertex += Traffic::of(shape.out);
  step.backward.of_sum += Traffic::of(shape.out, shape.out_density);
}

void add_product_and_propagation(const OperationShape& shape, RowWork& rows, StepWork& step) {
  const double input_gradients = shape.input_gradient ? 1 : 0;
  const Work forward = read_input(shape) + product_of_input(shape) + stream(shape.out);
  const Work backward = forward + (input_gradients * (product(shape, 1) + stream(shape.in)));

  if (shape.weights > 0) step.forward.per_input += forward;
  if (shape.weights > 0 && shape.trains) {
    step.backward.per_input += backward;
    step.weight_gradients_per_input += forward;
  }
  if (shape.weights > 1) {
    rows.forward += forward;
    rows.backward += backward + (input_gradients * stream(shape.in));
  }

  (shape.weights > 0 ? add_exchange_of_products : add_exchange_of_input)(shape, step);
}

void add_product(const OperationShape& shape, RowWork& rows, StepWork& step) {
  rows.forward += std::max(1, shape.weights) * read_input(shape);
  if (shape.weights > 0) rows.forward += shape.propagates ? product(shape, 1) : product_of_input(shape);
  if (shape.weights > 1) rows.forward += product_of_input(shape);

  const Work of_gradient = product(shape, shape.out_density);
  const Work weight_gradients =
      shape.weights * (read_input(shape) + (shape.out_density < 1 ? of_gradient : product_of_input(shape)));
  rows.backward += weight_gradients + ((shape.input_gradient ? shape.weights : 0) * (of_gradient + stream(shape.in)));
  if (shape.trains)
    (shape.on_inputs ? step.weight_gradients_per_input : step.weight_gradients_per_target) += weight_gradients;
}

void add_aggregation_of_input(const OperationShape& shape, StepWork& step) {
  add_exchange_of_input(shape, step);
  step.sum_bytes += shape.in * kValueBytes;
  if (shape.weights == 1 && shape.input_gradient) step.aggregated_input_bytes += shape.in * kValueBytes;
}

}  // namespace

double density_after(bool relu, double drop_probability) { return (relu ? kReluDensity : 1) * (1 - drop_probability); }

void add_operation_cost(const OperationShape& shape, StepWork& step) {
  const bool exchanges = shape.propagates && !step.precomputed;
  const bool product_first =
      shape.weights == 0 || shape.sparse ||
      (!shape.sends_first && multiplies_first(std::llround(shape.in), std::llround(shape.out), false));

  RowWork rows{.forward = stream(shape.out), .backward = stream(shape.out_density < 1 ? 2 * shape.out : shape.out)};
  if (exchanges && product_first) {
    add_product_and_propagation(shape, rows, step);
  } else {
    add_product(shape, rows, step);
    if (shape.weights == 0) rows = {bare_stream(2 * shape.out), bare_stream(2 * shape.out)};
    if (exchanges) {
      add_aggregation_of_input(shape, step);
      step.forward.product_of_sums += rows.forward;
      if (shape.trains) step.backward.product_of_sums += rows.backward;
    }
  }

  (shape.on_inputs ? step.forward.per_input : step.forward.per_target) += rows.forward;
  (shape.on_inputs ? step.input_bytes : step.target_bytes) += shape.out * kValueBytes;
  if (!shape.trains) return;
  if (shape.out_density < 1) (shape.on_inputs ? step.input_bytes : step.target_bytes) += shape.out / 8;  // ReLU's bits
  if (shape.weights > 0 && shape.input_gradient && (shape.on_inputs || shape.propagates))
    step.saved_input_bytes = std::max(step.saved_input_bytes, shape.in * kValueBytes);
  (shape.on_inputs ? step.backward.per_input : step.backward.per_target) += rows.backward;
  step.gradient_bytes += ((shape.weights * shape.in) + 1) * shape.out * kValueBytes;
}

void add_relation_cost(const OperationShape& shape, bool is_constant, StepWork& step) {
  const Work of_bundle = product(shape, 1) + stream(shape.in + (2 * shape.out));
  if (!is_constant) add_exchange_of_input(shape, step);
  step.forward.per_bundle += of_bundle;
  step.forward.per_target += stream(4 * shape.out);
  step.bundle_bytes += shape.in * kValueBytes;
  if (!shape.trains) return;

  step.backward.per_bundle += of_bundle;
  step.backward.per_target += stream(2 * shape.out);
  if (!shape.input_gradient) return;
  step.backward.per_bundle += product(shape, 1) + stream(shape.in);
}

void add_fetch_cost(const OperationShape& shape, StepWork& step) {
  if (shape.weights > 0 && (!shape.sends_first || shape.sparse)) {
    step.forward.of_vertex += Traffic::of(shape.out);
    if (shape.trains) step.backward.of_vertex += Traffic::of(shape.out);
    return;
  }
  add_input_traffic(shape, shape.in_density, &PassWork::of_vertex, step);
  if (shape.weights == 0) return;
  step.forward.per_ghost += product_of_input(shape);
  if (shape.trains)
    step.backward.per_ghost += product_of_input(shape) + ((shape.input_gradient ? 1 : 0) * product(shape, 1));
}

void add_edge_cost(const EdgeEffort& effort, double width, bool trains, StepWork& step) {
  // By EdgeEffort::Merge, forward and backward.
  constexpr std::array<std::array<double, 2>, 4> kRounds{{{0, 0}, {1, 1}, {1, 3}, {2, 2}}};
  const double values = effort.share * width;
  step.edge_bytes += values * effort.stored * kValueBytes;
  for (const bool backward : {false, true}) {
    if (backward && !trains) continue;
    PassWork& pass = backward ? step.backward : step.forward;
    pass.row_bytes += values * effort.read * kValueBytes;
    pass.per_edge += bare_stream((values * effort.streamed) + (effort.share * kValuesForAnEdge));
    pass.per_edge.flops += values * effort.flops * (backward ? 2 : 1);
    const double rounds = kRounds.at(effort.merge)[backward ? 1 : 0];
    const double density = backward ? effort.gradient_density : effort.kept_share;
    const double copies = effort.merge == EdgeEffort::kSoftmax && !backward ? 2 : 1;  // a shift and a sum
    pass.rounds_of_sums += rounds;
    pass.of_sum += (effort.merge == EdgeEffort::kSum ? Traffic::of(width, density) : Traffic::exact(width))
                       .times(effort.share * rounds * copies);
  }
}

void add_tensor_cost(const TensorWork& work, StepWork& step) {
  const auto per_row = std::array{&PassWork::per_input, &PassWork::per_target, &PassWork::per_edge}.at(work.rows);
  const auto held = std::array{&StepWork::input_bytes, &StepWork::target_bytes, &StepWork::edge_bytes}.at(work.rows);
  const Work forward = Work{.flops = work.flops} + bare_stream(work.read + work.written);
  step.forward.*per_row += forward;
  if (work.is_held) step.*held += work.written * kValueBytes;
  if (work.trains) step.backward.*per_row += work.backward_passes * forward;
}

StepWork cost_of_learned_rows(double width, bool trains) {
  constexpr double kHeldCopies = 5;      // the values, the best ones, the gradient and Adam's moments
  constexpr double kPassesOfUpdate = 7;  // over those
  const double bytes = width * kValueBytes;
  return {.kind = StepKind::lookup,
          .linear = false,
          .takes_sums = false,
          .forward = PassWork().exchange(width),
          .backward = PassWork{.per_input = stream(trains ? kPassesOfUpdate * width : 0)}.exchange(trains ? width : 0),
          .input_bytes = (trains ? kHeldCopies : 1) * bytes,
          .target_bytes = (trains ? 2 : 1) * bytes};
}

void add_cost_of_dating(StepWork& step) {
  constexpr double kValuesOfRow = 1500;  // as long as its scattered reads take
  step.forward.per_input += stream(kValuesOfRow);
}

StepWork cost_of_pairs(const PairShape& shape) {
  constexpr double kValuesOfBookkeeping = 150;  // as long as drawing, sorting and the loss take for a pair
  constexpr double kBytesOfBookkeeping = 56;
  constexpr double kDecodersRows = 5;        // both ends, and about as much as the built-in one keeps
  constexpr double kLabelDecodersRows = 15;  // it also joins them to their product, and has two gradients of that
  const double bytes = shape.width * kValueBytes;
  const double rows = shape.decoder_parameters ? (shape.is_labelled ? kLabelDecodersRows : kDecodersRows) : 0;
  const Work of_pair = Work{.flops = 2 * shape.decoder_parameters.value_or(0)} +
                       (shape.is_labelled ? bare_stream : stream)(2 * rows * shape.width);
  PassWork forward{.per_input = stream(2 * shape.width),
                   .per_edge = shape.pairs_per_edge * (of_pair + stream(kValuesOfBookkeeping)),
                   .reads_per_edge = shape.pairs_per_edge,
                   .shared_bytes = shape.pool * bytes,
                   .shared_sums = 1};
  forward.exchange(shape.width);
  PassWork backward = forward;
  backward.per_edge += shape.pairs_per_edge * of_pair;
  backward.reads_per_edge *= 2;

  return {.kind = StepKind::pairs,
          .linear = false,
          .takes_sums = false,
          .forward = forward,
          .backward = shape.trains ? backward : PassWork(),
          .input_bytes = 2 * bytes,
          .edge_bytes = shape.pairs_per_edge * (kBytesOfBookkeeping + (shape.trains ? rows * bytes : 0))};
}

void add_statistic_cost(double width, bool on_inputs, bool trains, StepWork& step) {
  constexpr double kBackwardPasses = 4;  // it writes a row for each vertex, and adds that to the other gradients
  const TensorWork::Rows rows = on_inputs ? TensorWork::kInputs : TensorWork::kTargets;
  add_tensor_cost({.rows = rows, .read = width, .trains = trains, .backward_passes = kBackwardPasses}, step);
  (on_inputs ? step.input_bytes : step.target_bytes) += width * kValueBytes;
  for (PassWork* pass : {&step.forward, &step.backward}) {
    if (pass == &step.backward && !trains) continue;
    pass->shared_bytes += width * kValueBytes;
    ++pass->shared_sums;
  }
}

void add_normalization_cost(double width, bool on_inputs, bool trains, StepWork& step) {
  const auto per_row = on_inputs ? &PassWork::per_input : &PassWork::per_target;
  step.forward.*per_row += bare_stream(2 * width);
  step.forward.shared_bytes += 2 * width * kValueBytes;
  step.forward.shared_sums += 2;
  if (!trains) return;
  step.backward.*per_row += bare_stream(5 * width);
  step.backward.shared_bytes += 2 * width * kValueBytes;
  step.backward.shared_sums += 1;
}

}  // namespace graft
