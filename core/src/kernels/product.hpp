#pragma once

#include <optional>
#include <span>

#include "core/src/kernels/activation.hpp"
#include "core/src/kernels/aggregate.hpp"
#include "core/src/kernels/matrix.hpp"
#include "core/src/kernels/packed_matrix.hpp"

/// Products of many rows with a small weight matrix, forward and backward.
///
/// The rows go through in tiles that stay in cache, so the epilogue and its gradient cost no pass over memory. A tile
/// that is mostly zeros, as activations and their gradients are behind ReLU and dropout, skips the zeros. Skipping
/// changes no bit of a finite result.
namespace graft {

/// The left-hand side of a product. If it is `sparse` or has `sums`, `dense` gives the shape alone.
struct Operand {
  ConstMatrix dense;
  SparseMatrix sparse;
  /// Its rows are these aggregations added up, whose `out` and `base` are not set. They are formed tile by tile, and
  /// never held whole. The rows of the product then come without a list.
  std::span<const Aggregation> sums;

  bool is_sparse() const { return sparse.pattern != nullptr; }
};

struct ForwardTerm {
  Operand in;
  const PackedMatrix* weight = nullptr;  // the transpose of an [out, in] matrix
};

/// out = epilogue(sum over terms of in * weight), for the given rows.
void multiply(std::span<const ForwardTerm> terms, const Epilogue& epilogue, RowSet rows, Matrix out);

/// One term's share of the backward pass. Each result is skipped if its matrix has no data.
struct BackwardTerm {
  Operand in;
  const PackedMatrix* weight = nullptr;  // the [out, in] matrix
  Matrix in_gradient;                    // may be the storage of `in` or of the forward output
  std::int64_t rows_to_add_to = 0;       // the first so many rows of `in_gradient` are added to; the others are set
  Matrix weight_gradient;                // [out, in]; added to
};

struct OutputGradient {
  ConstMatrix gradient;
  Epilogue epilogue;
  ConstBitMatrix passed;
  float* bias_gradient = nullptr;  // added to
  /// If set, only these columns are read, and the gradients of the weights and the bias have just their rows. No term
  /// then has an `in_gradient`.
  std::optional<ColumnRange> band;

  ColumnRange columns() const { return band.value_or(ColumnRange{0, gradient.width}); }
};

/// The gradients of `multiply` from the given rows. They repeat bit for bit at a fixed number of threads.
void multiply_backward(std::span<const BackwardTerm> terms, const OutputGradient& from, RowSet rows);

}  // namespace graft
