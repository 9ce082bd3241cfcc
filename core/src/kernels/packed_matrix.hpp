#pragma once

#include <cstdint>

#include "core/src/kernels/matrix.hpp"
#include "core/src/util/buffer.hpp"

namespace graft {

/// The right-hand side of a product, cut into column strips that the tile kernels read in order.
class PackedMatrix {
 public:
  PackedMatrix() = default;
  /// Zeros, with room for `depth` rows.
  PackedMatrix(std::int64_t depth, std::int64_t width);
  static PackedMatrix of(ConstMatrix matrix);
  static PackedMatrix of_transpose(ConstMatrix matrix);
  /// For a device that reads the matrix as it is, through `source`.
  static PackedMatrix unpacked(ConstMatrix matrix) {
    PackedMatrix plain;
    plain.source_ = matrix;
    return plain;
  }

  void set_row(std::int64_t index, const float* values);
  ConstMatrix source() const { return source_; }
  std::int64_t width() const { return width_; }
  std::int64_t strips() const { return strips_; }
  const float* strip(std::int64_t index) const { return values_.get() + (index * strip_stride_); }

 private:
  std::int64_t width_ = 0;
  std::int64_t strips_ = 0;
  std::int64_t strip_stride_ = 0;
  Buffer<float> values_;
  ConstMatrix source_;
};

/// The time of a product whose left side has this share of non-zeros, relative to a dense one.
double relative_product_cost(double density);

}  // namespace graft
