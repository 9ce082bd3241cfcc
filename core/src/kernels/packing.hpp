#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/src/kernels/matrix.hpp"

/// The forms in which rows and gradients cross a slow link.
namespace graft {

/// The numbers in a message: float32, bfloat16, or bytes with a scale.
enum class Compression : std::uint8_t { none, bf16, int8 };
constexpr auto names_of(Compression /*any*/) { return std::array{"none", "bf16", "int8"}; }

/// How both ends treat the rows of a message.
struct RowFormat {
  Compression compression = Compression::none;
  /// If it has data, only the values with a bit here matter, and the others arrive as zeros.
  ConstBitMatrix wanted;
  /// If it has data, it gets a bit for each value that travelled. Both ends get the same bits.
  BitMatrix travelled;
  std::uint64_t seed = 0;  // of the rounding to int8
};

/// The room that `pack_rows` may need for one row.
std::int64_t most_packed_bytes(std::int64_t width);
/// What a row takes on average if this share of it is not zero. `is_wanted_known` says that a RowFormat marks them.
double packed_bytes(double width, double density, bool is_wanted_known, Compression compression);

/// Packs `count` rows from `first` on without their zeros, and returns the bytes that they take.
///
/// A row is a byte that names its form, a bit for each value if that saves more than it takes, and the values. The
/// rounding to int8 is stochastic, so its errors average out, and it makes no value zero.
std::size_t pack_rows(const RowFormat& format, ConstMatrix rows, Index first, Index count, std::byte* out);
void unpack_rows(const RowFormat& format, const std::byte* in, Index first, Index count, Matrix rows);

std::size_t quantized_bytes(std::size_t values);
/// Rounds `values` plus `residuals` to int8 in blocks. It leaves in `values` what `dequantize` will give, and in
/// `residuals` what was lost, which the next call then makes up for.
void quantize_with_feedback(std::span<float> values, std::span<float> residuals, std::byte* out);
void dequantize(const std::byte* in, std::span<float> values);

}  // namespace graft
