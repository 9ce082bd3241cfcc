#pragma once

#include <cstdint>
#include <span>

#include "core/src/graph/csr.hpp"

namespace graft {

/// Row-major values that someone else owns.
template <class T>
struct MatrixView {
  T* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t width = 0;

  T* row(std::int64_t index) const { return data + (index * width); }
  std::span<T> values() const { return {data, row(rows)}; }
  MatrixView first(std::int64_t count) const { return {data, count, width}; }
  operator MatrixView<const T>() const { return {data, rows, width}; }
};

using Matrix = MatrixView<float>;
using ConstMatrix = MatrixView<const float>;

/// A bit for each value of a matrix: column c of a row is bit c % 32 of its word c / 32.
using BitMatrix = MatrixView<std::uint32_t>;
using ConstBitMatrix = MatrixView<const std::uint32_t>;
constexpr std::int64_t words_for(std::int64_t width) { return (width + 31) / 32; }

/// A matrix that is mostly zeros, such as bag-of-words features: one value for each entry of `pattern`.
struct SparseMatrix {
  const Csr* pattern = nullptr;
  const float* values = nullptr;
};

/// Consecutive columns of a matrix.
struct ColumnRange {
  std::int64_t first = 0;
  std::int64_t count = 0;
};

/// The rows that a kernel works on: those in `list`, or the first `count` if there is no list.
struct RowSet {
  std::int64_t count = 0;
  const Index* list = nullptr;

  static RowSet of(std::span<const Index> rows) { return {std::ssize(rows), rows.data()}; }
  std::int64_t operator[](std::int64_t i) const { return list == nullptr ? i : list[i]; }
};

}  // namespace graft
