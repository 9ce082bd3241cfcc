#pragma once

#include <cstdint>
#include <vector>

#include "core/src/kernels/packed_matrix.hpp"

namespace graft {

/// The widest strip of any instruction set. Scratch rows are padded to it, so that no kernel has a column tail.
inline constexpr std::int64_t kMaxStripWidth = 64;
/// The rows that the dense kernel computes at once. Scratch matrices are padded to it too.
inline constexpr std::int64_t kMicroRows = 6;

/// The columns in a strip of a PackedMatrix, on this processor.
std::int64_t strip_width();

/// A zeroed, padded matrix that stays in cache.
class Scratch {
 public:
  Scratch() = default;
  Scratch(std::int64_t rows, std::int64_t width);

  float* row(std::int64_t index) const { return values_.get() + (index * stride_); }
  std::int64_t width() const { return width_; }
  std::int64_t stride() const { return stride_; }

 private:
  std::int64_t width_ = 0;
  std::int64_t stride_ = 0;
  Buffer<float> values_;
};

/// The left-hand side of a tile's product: a Scratch or its transpose, and which values are not zero if few are.
struct LeftTile {
  const float* values = nullptr;
  std::int64_t rows = 0;
  std::int64_t depth = 0;
  std::int64_t row_stride = 0;
  std::int64_t depth_stride = 0;
  std::vector<std::uint64_t> nonzeros;  // bit k of words [row * words(), ...) is column k; empty if dense

  std::int64_t words() const { return (depth + 63) / 64; }
};

/// Points `left` at the first `rows` rows of `tile`, or at their transpose.
void view_rows(const Scratch& tile, std::int64_t rows, LeftTile& left);
void view_columns(const Scratch& tile, std::int64_t rows, LeftTile& left);

/// out = left * right, or out += left * right.
void multiply_tile(const LeftTile& left, const PackedMatrix& right, const Scratch& out, bool add);

/// out += in[row] * right, where `out` is a row of a Scratch.
void add_sparse_row_product(SparseMatrix in, Index row, const PackedMatrix& right, float* out);

/// out += transpose(in[row]) * right, where `right` is a row of a Scratch as wide as `out`.
void add_sparse_outer_product(SparseMatrix in, Index row, const float* right, const Scratch& out);

/// sums += each of the first `rows` rows of `tile`.
void add_rows(const Scratch& tile, std::int64_t rows, const Scratch& sums);

/// Copies `width` values into consecutive strips that lie `strip_stride` apart.
void scatter_to_strips(const float* values, std::int64_t width, float* first_strip, std::int64_t strip_stride);

}  // namespace graft
