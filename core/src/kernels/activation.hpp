#pragma once

#include <cstdint>
#include <span>

#include "core/src/graph/ids.hpp"
#include "core/src/kernels/dropout_mask.hpp"
#include "core/src/kernels/matrix.hpp"

namespace graft {

/// What follows a product, in one pass: out = dropout(relu(in + bias)), each part optional.
///
/// Dropout stores no mask. Whether a value is kept is a function of `key`, the row's global id and the column, so every
/// rank that computes a vertex drops the same values.
struct Epilogue {
  const float* bias = nullptr;
  bool relu = false;
  float drop_probability = 0;
  std::uint64_t key = 0;
  std::span<const GlobalId> ids;

  bool makes_zeros() const { return relu || drop_probability > 0; }
  RowMask mask(std::int64_t row) const { return {drop_probability, key, ids.data(), row}; }
};

/// The definition of the dropout mask, which the vector code follows.
bool dropout_keeps(const Epilogue& epilogue, std::int64_t row, std::int64_t column);

/// `out` may be `in`.
void activate(const Epilogue& epilogue, ConstMatrix in, Matrix out);
void activate_row(const Epilogue& epilogue, std::int64_t row, const float* in, float* out, std::int64_t width);

/// Behind ReLU, the output is positive exactly where a value got through. That is all that backward needs of it.
void mark_positive(ConstMatrix output, BitMatrix passed);

/// The gradient of the epilogue's input. Only ReLU reads `passed`.
void activate_backward(const Epilogue& epilogue, ConstMatrix gradient, ConstBitMatrix passed, Matrix out);
void activate_backward_row(const Epilogue& epilogue, std::int64_t row, ColumnRange columns, ConstMatrix gradient,
                           ConstBitMatrix passed, float* out);

/// Dropout alone on the stored values of a sparse matrix, with the mask that its dense form would get.
void drop_sparse(const Epilogue& epilogue, SparseMatrix in, float* out);

}  // namespace graft
