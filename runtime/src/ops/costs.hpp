#pragma once

#include <optional>

#include <cstdint>

#include "partition/src/plan/workload.hpp"

/// What the operations cost, for the planner.
namespace graft {

/// Whether a propagation multiplies by its weight before it aggregates: whichever leaves the narrower rows to aggregate
/// and send. Sparse rows are always multiplied first.
constexpr bool multiplies_first(std::int64_t in_width, std::int64_t out_width, bool sparse) {
  return sparse || out_width < in_width;
}

/// All that the cost of an Operation depends on.
struct OperationShape {
  bool propagates = false;
  bool on_inputs = false;  // and not on the targets
  bool sparse = false;
  bool input_gradient = false;
  bool trains = false;
  double in = 0;  // widths
  double out = 0;
  int weights = 0;  // 0, 1, or 2 with a root weight
  double in_density = 1;
  double out_density = 1;
  double kept_share = 1;      // by the dropout that follows
  bool is_rectified = false;  // the input comes straight from a ReLU
  bool sends_first = false;   // the rows travel before the product, even if that makes them narrower
};

/// The work of an operation on edges, in float32 values for each edge and column.
struct EdgeEffort {
  /// How the parts of a target's result on several ranks are joined. Handing them its row is like a sum.
  enum Merge : std::uint8_t { kNothing, kSum, kMaximum, kSoftmax };

  double read = 0;  // of the sources' rows
  double streamed = 0;
  double stored = 0;
  double flops = 0;
  Merge merge = kNothing;
  double kept_share = 1;        // of a sum, by the dropout that follows
  double gradient_density = 1;  // of a sum
  double share = 1;             // of the step's edges
};

/// An operation of LibTorch's own, for each of its rows.
struct TensorWork {
  enum Rows : std::uint8_t { kInputs, kTargets, kEdges };

  Rows rows = kInputs;
  double flops = 0;
  double read = 0;  // values
  double written = 0;
  bool trains = false;
  double backward_passes = 2;  // like the forward one
  bool is_held = true;         // what it writes stays until the pass ends
};

/// The share of non-zeros that an epilogue leaves.
double density_after(bool relu, double drop_probability);

void add_operation_cost(const OperationShape& shape, StepWork& step);
/// Adds the cost of a propagation by relation. The sums of a constant input are formed once.
void add_relation_cost(const OperationShape& shape, bool is_constant, StepWork& step);
/// Adds the messages that bring a step on edges its sources, with or without a product.
void add_fetch_cost(const OperationShape& shape, StepWork& step);
void add_edge_cost(const EdgeEffort& effort, double width, bool trains, StepWork& step);
void add_tensor_cost(const TensorWork& work, StepWork& step);
/// The cost of fetching learned rows, and of updating them.
StepWork cost_of_learned_rows(double width, bool trains);

/// Adds the search for each input's edges at its moment, and for its features of time.
void add_cost_of_dating(StepWork& step);

/// The last step of a task on pairs.
struct PairShape {
  double width = 0;
  double pairs_per_edge = 0;  // that one pass scores, with the negatives
  double pool = 0;
  std::optional<double> decoder_parameters;
  bool is_labelled = false;
  bool trains = false;
};

StepWork cost_of_pairs(const PairShape& shape);

/// Adds the cost of a mean over all vertices, which all ranks wait for.
void add_statistic_cost(double width, bool on_inputs, bool trains, StepWork& step);
/// Adds what a batch norm and its statistics cost beyond an activation.
void add_normalization_cost(double width, bool on_inputs, bool trains, StepWork& step);

}  // namespace graft
