#include "core/src/kernels/tile.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "core/src/kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/src/kernels/tile.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graft::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr std::int64_t kLanes = hn::MaxLanes(Floats());
/// Six rows by this many vectors fill the registers: 32 with AVX-512 and NEON, otherwise 16.
constexpr int kStripVectors = HWY_REGISTERS >= 32 ? 4 : 2;
constexpr std::int64_t kStripWidth = kStripVectors * kLanes;
/// One sparse row at a time needs eight independent sums to hide the latency of a multiply-add.
constexpr int kSparseStrips = 8 / kStripVectors;
static_assert(kMaxStripWidth % kStripWidth == 0);

std::int64_t target_strip_width() { return kStripWidth; }

void dense_product(const LeftTile& left, const PackedMatrix& right, const Scratch& out, bool add) {
  const Floats d;
  const std::int64_t row_stride = left.row_stride;
  const std::int64_t depth_stride = left.depth_stride;
  for (std::int64_t strip = 0; strip < right.strips(); ++strip) {
    for (std::int64_t row = 0; row < left.rows; row += kMicroRows) {
      float* corner = out.row(row) + (strip * kStripWidth);
      const auto place = [&, stride = out.stride()](int i) {
        return corner + (i / kStripVectors * stride) + (i % kStripVectors * kLanes);
      };
      Vector sums[kMicroRows * kStripVectors];
      GRAFT_UNROLL
      for (int i = 0; i < kMicroRows * kStripVectors; ++i) sums[i] = add ? hn::Load(d, place(i)) : hn::Zero(d);
      const float* a = left.values + (row * row_stride);
      const float* b = right.strip(strip);
      _Pragma("GCC unroll 4") for (const float* end = b + (left.depth * kStripWidth); b != end;
                                   a += depth_stride, b += kStripWidth) {
        Vector columns[kStripVectors];
        GRAFT_UNROLL
        for (int v = 0; v < kStripVectors; ++v) columns[v] = hn::Load(d, b + (v * kLanes));
        GRAFT_UNROLL
        for (int r = 0; r < kMicroRows; ++r) {
          const Vector value = hn::Set(d, a[r * row_stride]);
          GRAFT_UNROLL
          for (int v = 0; v < kStripVectors; ++v) {
            sums[(r * kStripVectors) + v] = hn::MulAdd(value, columns[v], sums[(r * kStripVectors) + v]);
          }
        }
      }
      GRAFT_UNROLL
      for (int i = 0; i < kMicroRows * kStripVectors; ++i) hn::Store(sums[i], d, place(i));
    }
  }
}

/// One row of a product over kStrips strips. `visit(term)` calls `term(k, value)` for each non-zero of the row.
template <int kStrips, class Visit>
HWY_INLINE void sparse_row(const PackedMatrix& right, std::int64_t strip, float* out, bool add, const Visit& visit) {
  const Floats d;
  constexpr int kVectors = kStrips * kStripVectors;
  out += strip * kStripWidth;
  std::array<const float*, kStrips> strips{};
  GRAFT_UNROLL
  for (int s = 0; s < kStrips; ++s) strips[s] = right.strip(strip + s);
  Vector sums[kVectors];
  GRAFT_UNROLL
  for (int v = 0; v < kVectors; ++v) sums[v] = add ? hn::Load(d, out + (v * kLanes)) : hn::Zero(d);
  visit([&](std::int64_t k, float value) HWY_ATTR {
    const Vector factor = hn::Set(d, value);
    GRAFT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const float* b = strips[v / kStripVectors] + (k * kStripWidth) + (v % kStripVectors * kLanes);
      sums[v] = hn::MulAdd(factor, hn::Load(d, b), sums[v]);
    }
  });
  GRAFT_UNROLL
  for (int v = 0; v < kVectors; ++v) hn::Store(sums[v], d, out + (v * kLanes));
}

/// Calls `block(count, first)` on runs of strips that cover [strip, strips), with the count as a constant.
template <int kStrips = kSparseStrips, class Block>
HWY_INLINE void for_each_run(std::int64_t strip, std::int64_t strips, const Block& block) {
  for (; strip + kStrips <= strips; strip += kStrips) block(std::integral_constant<int, kStrips>(), strip);
  if constexpr (kStrips > 1) for_each_run<kStrips - 1>(strip, strips, block);
}

void skipping_product(const LeftTile& left, const PackedMatrix& right, const Scratch& out, bool add) {
  const std::int64_t words = left.words();
  const std::int64_t depth_stride = left.depth_stride;
  for_each_run(0, right.strips(), [&](auto count, std::int64_t strip) HWY_ATTR {
    for (std::int64_t row = 0; row < left.rows; ++row) {
      const float* a = left.values + (row * left.row_stride);
      const std::uint64_t* nonzeros = left.nonzeros.data() + (row * words);
      sparse_row<count()>(right, strip, out.row(row), add, [&](const auto& term) HWY_ATTR {
        for (std::int64_t word = 0; word < words; ++word) {
          for (std::uint64_t bits = nonzeros[word]; bits != 0; bits &= bits - 1) {
            const std::int64_t k = (word * 64) + static_cast<std::int64_t>(hwy::Num0BitsBelowLS1Bit_Nonzero64(bits));
            term(k, a[k * depth_stride]);
          }
        }
      });
    }
  });
}

void sparse_row_product(SparseMatrix in, Index row, const PackedMatrix& right, float* out) {
  const Csr& pattern = *in.pattern;
  for_each_run(0, right.strips(), [&](auto count, std::int64_t strip) HWY_ATTR {
    sparse_row<count()>(right, strip, out, true, [&](const auto& term) HWY_ATTR {
      for (std::int64_t e = pattern.offsets[row]; e < pattern.offsets[row + 1]; ++e)
        term(pattern.columns[e], in.values[e]);
    });
  });
}

HWY_INLINE void add_scaled(float factor, const float* from, float* to, std::int64_t width) {
  const Floats d;
  for (std::int64_t at = 0; at < width; at += kLanes) {
    hn::Store(hn::MulAdd(hn::Set(d, factor), hn::Load(d, from + at), hn::Load(d, to + at)), d, to + at);
  }
}

void sparse_outer_product(SparseMatrix in, Index row, const float* right, const Scratch& out) {
  const Csr& pattern = *in.pattern;
  for (std::int64_t e = pattern.offsets[row]; e < pattern.offsets[row + 1]; ++e) {
    add_scaled(in.values[e], right, out.row(pattern.columns[e]), out.width());
  }
}

void sum_tile_rows(const Scratch& tile, std::int64_t rows, const Scratch& sums) {
  for (std::int64_t row = 0; row < rows; ++row) add_scaled(1, tile.row(row), sums.row(0), tile.width());
}

void copy_to_strips(const float* values, std::int64_t width, float* strip, std::int64_t strip_stride) {
  const Floats d;
  std::int64_t at = 0;
  for (; at + kStripWidth <= width; at += kStripWidth, strip += strip_stride) {
    GRAFT_UNROLL
    for (int v = 0; v < kStripVectors; ++v)
      hn::Store(hn::LoadU(d, values + at + (v * kLanes)), d, strip + (v * kLanes));
  }
  std::copy(values + at, values + width, strip);
}

/// The non-zeros among 64 values of a padded row.
HWY_INLINE std::uint64_t nonzero_bits(const float* values) {
  const Floats d;
  std::uint64_t bits = 0;
  GRAFT_UNROLL
  for (std::size_t at = 0; at < 64; at += kLanes)
    bits |= hn::BitsFromMask(d, hn::Ne(hn::Load(d, values + at), hn::Zero(d))) << at;
  return bits;
}

/// The share of non-zeros in a few of the tile's rows.
double sample_density(const Scratch& tile, std::int64_t rows) {
  constexpr std::int64_t kRowStep = 12;
  std::int64_t nonzeros = 0;
  std::int64_t values = 0;
  for (std::int64_t row = 0; row < rows; row += kRowStep, values += tile.width()) {
    for (std::int64_t at = 0; at < tile.width(); at += 64) nonzeros += std::popcount(nonzero_bits(tile.row(row) + at));
  }
  return static_cast<double>(nonzeros) / static_cast<double>(values);
}

void mark_rows(const Scratch& tile, LeftTile& left) {
  std::uint64_t* next = left.nonzeros.data();
  for (std::int64_t row = 0; row < left.rows; ++row) {
    for (std::int64_t at = 0; at < left.depth; at += 64) *next++ = nonzero_bits(tile.row(row) + at);
  }
}

void mark_columns(const Scratch& tile, LeftTile& left) {
  const Floats d;
  const hn::RebindToUnsigned<Floats> du;
  const std::int64_t words = left.words();
  for (std::int64_t first = 0; first < left.depth; first += 32) {
    for (std::int64_t column = 0; column < left.rows; column += kLanes) {
      auto bits = hn::Zero(du);
      for (std::int64_t row = std::min(first + 32, left.depth) - 1; row >= first; --row) {
        // A true lane is -1, so subtracting it sets the bit that the shift has freed.
        const auto nonzero = hn::RebindMask(du, hn::Ne(hn::Load(d, tile.row(row) + column), hn::Zero(d)));
        bits = hn::Sub(hn::Add(bits, bits), hn::VecFromMask(du, nonzero));
      }
      std::array<std::uint32_t, kLanes> lanes{};
      hn::StoreU(bits, du, lanes.data());
      for (std::int64_t lane = 0; lane < std::min(kLanes, left.rows - column); ++lane) {
        left.nonzeros[((column + lane) * words) + (first / 64)] |= std::uint64_t{lanes[lane]} << (first % 64);
      }
    }
  }
}

}  // namespace
}  // namespace graft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft {

HWY_EXPORT(target_strip_width);
HWY_EXPORT(dense_product);
HWY_EXPORT(skipping_product);
HWY_EXPORT(sparse_row_product);
HWY_EXPORT(sparse_outer_product);
HWY_EXPORT(sum_tile_rows);
HWY_EXPORT(copy_to_strips);
HWY_EXPORT(sample_density);
HWY_EXPORT(mark_rows);
HWY_EXPORT(mark_columns);

namespace {

std::int64_t round_up(std::int64_t value, std::int64_t unit) { return (value + unit - 1) / unit * unit; }

/// Makes room for the marks of the non-zeros, if skipping the zeros pays.
bool prepare_marks(const Scratch& tile, std::int64_t rows, LeftTile& left) {
  const bool skip = relative_product_cost(HWY_DYNAMIC_DISPATCH(sample_density)(tile, rows)) < 1;
  left.nonzeros.assign(skip ? left.rows * left.words() : 0, 0);
  return skip;
}

}  // namespace

std::int64_t strip_width() { return HWY_DYNAMIC_DISPATCH(target_strip_width)(); }

// The extra cache line keeps the rows of a column out of each other's cache sets.
Scratch::Scratch(std::int64_t rows, std::int64_t width) : width_(width), stride_(round_up(width, kMaxStripWidth) + 16) {
  const std::int64_t count = round_up(rows, kMicroRows) * stride_;
  values_ = make_buffer<float>(count);
  std::fill_n(values_.get(), count, 0.0F);
}

void view_rows(const Scratch& tile, std::int64_t rows, LeftTile& left) {
  left = {.values = tile.row(0),
          .rows = rows,
          .depth = tile.width(),
          .row_stride = tile.stride(),
          .depth_stride = 1,
          .nonzeros = std::move(left.nonzeros)};
  if (prepare_marks(tile, rows, left)) HWY_DYNAMIC_DISPATCH(mark_rows)(tile, left);
}

void view_columns(const Scratch& tile, std::int64_t rows, LeftTile& left) {
  left = {.values = tile.row(0),
          .rows = tile.width(),
          .depth = rows,
          .row_stride = 1,
          .depth_stride = tile.stride(),
          .nonzeros = std::move(left.nonzeros)};
  if (prepare_marks(tile, rows, left)) HWY_DYNAMIC_DISPATCH(mark_columns)(tile, left);
}

void multiply_tile(const LeftTile& left, const PackedMatrix& right, const Scratch& out, bool add) {
  if (left.nonzeros.empty()) {
    HWY_DYNAMIC_DISPATCH(dense_product)(left, right, out, add);
  } else {
    HWY_DYNAMIC_DISPATCH(skipping_product)(left, right, out, add);
  }
}

void add_sparse_row_product(SparseMatrix in, Index row, const PackedMatrix& right, float* out) {
  HWY_DYNAMIC_DISPATCH(sparse_row_product)(in, row, right, out);
}

void add_sparse_outer_product(SparseMatrix in, Index row, const float* right, const Scratch& out) {
  HWY_DYNAMIC_DISPATCH(sparse_outer_product)(in, row, right, out);
}

void add_rows(const Scratch& tile, std::int64_t rows, const Scratch& sums) {
  HWY_DYNAMIC_DISPATCH(sum_tile_rows)(tile, rows, sums);
}

void scatter_to_strips(const float* values, std::int64_t width, float* first_strip, std::int64_t strip_stride) {
  HWY_DYNAMIC_DISPATCH(copy_to_strips)(values, width, first_strip, strip_stride);
}

PackedMatrix::PackedMatrix(std::int64_t depth, std::int64_t width)
    : width_(width),
      strips_((width + strip_width() - 1) / strip_width()),
      strip_stride_((depth | 1) * strip_width()),  // odd, so that one row of all strips spreads over the cache sets
      values_(make_buffer<float>(strips_ * strip_stride_)) {
  std::fill_n(values_.get(), strips_ * strip_stride_, 0.0F);
}

void PackedMatrix::set_row(std::int64_t index, const float* values) {
  scatter_to_strips(values, width_, values_.get() + (index * strip_width()), strip_stride_);
}

PackedMatrix PackedMatrix::of(ConstMatrix matrix) {
  PackedMatrix packed(matrix.rows, matrix.width);
  for (std::int64_t row = 0; row < matrix.rows; ++row) packed.set_row(row, matrix.row(row));
  return packed;
}

PackedMatrix PackedMatrix::of_transpose(ConstMatrix matrix) {
  PackedMatrix packed(matrix.width, matrix.rows);
  std::vector<float> values(matrix.rows);
  for (std::int64_t column = 0; column < matrix.width; ++column) {
    for (std::int64_t row = 0; row < matrix.rows; ++row) values[row] = matrix.row(row)[column];
    packed.set_row(column, values.data());
  }
  return packed;
}

double relative_product_cost(double density) {
  // Fitted to `./dev bench kernels`: a kept value costs more than in the dense kernel, which shares loads among six
  // rows.
  constexpr double kFixed = 0.05;
  constexpr double kPerValue = 2.2;
  constexpr double kBreakEven = 0.4;
  return density < kBreakEven ? kFixed + (kPerValue * density) : 1;
}

}  // namespace graft
#endif
