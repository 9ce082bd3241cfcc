#include "core/src/kernels/activation.hpp"

#include <algorithm>

#include "core/src/kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/src/kernels/activation.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graft::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
constexpr std::int64_t kLanes = hn::MaxLanes(Floats());

/// out = step(load) for each vector of a row, where load(p) reads the same columns of the row at p.
template <class Step>
HWY_INLINE void for_each_vector(float* out, std::int64_t width, const Step& step) {
  const Floats d;
  std::int64_t at = 0;
  for (; at + kLanes <= width; at += kLanes) {
    hn::StoreU(step([&](const float* row) HWY_ATTR { return hn::LoadU(d, row + at); }), d, out + at);
  }
  if (const auto tail = static_cast<std::size_t>(width - at); tail > 0) {
    hn::StoreN(step([&](const float* row) HWY_ATTR { return hn::LoadN(d, row + at, tail); }), d, out + at, tail);
  }
}

/// `in` and `out` start at the first of `columns`.
void forward_row(const Epilogue& epilogue, std::int64_t row, ColumnRange columns, const float* in, float* out) {
  const Floats d;
  const hn::RebindToUnsigned<Floats> du;
  const hn::RebindToSigned<Floats> di;
  const RowMask mask = epilogue.mask(row);
  const float* bias = epilogue.bias;
  const bool relu = epilogue.relu;
  auto counter = hn::Add(hn::Set(du, mask.low), hn::Mul(hn::Iota(du, columns.first), hn::Set(du, RowMask::kStep)));
  for_each_vector(out, columns.count, [&](const auto& load) HWY_ATTR {
    auto value = bias == nullptr ? load(in) : hn::Add(load(in), load(bias));
    if (relu) value = hn::IfThenZeroElse(hn::Lt(value, hn::Zero(d)), value);  // lets NaN through
    if (mask.threshold == 0) return value;
    auto x = hn::Mul(hn::Xor(counter, hn::ShiftRight<16>(counter)), hn::Set(du, RowMask::kFirstFactor));
    x = hn::Xor(x, hn::Set(du, mask.high));
    x = hn::Mul(hn::Xor(x, hn::ShiftRight<15>(x)), hn::Set(du, RowMask::kSecondFactor));
    counter = hn::Add(counter, hn::Set(du, static_cast<std::uint32_t>(RowMask::kStep * kLanes)));
    const auto dropped = hn::Lt(hn::BitCast(di, hn::ShiftRight<1>(x)), hn::Set(di, mask.threshold));
    return hn::IfThenZeroElse(hn::RebindMask(d, dropped), hn::Mul(value, hn::Set(d, mask.scale)));
  });
}

void mark_positive_row(const float* output, std::int64_t width, std::uint32_t* passed) {
  const Floats d;
  for (std::int64_t first = 0; first < width; first += 32) {
    std::uint64_t bits = 0;
    for (std::int64_t at = first; at < std::min(first + 32, width); at += kLanes) {
      const auto values = at + kLanes <= width ? hn::LoadU(d, output + at) : hn::LoadN(d, output + at, width - at);
      bits |= hn::BitsFromMask(d, hn::Gt(values, hn::Zero(d))) << (at - first);
    }
    passed[first / 32] = static_cast<std::uint32_t>(bits);
  }
}

/// `gradient` and `out` start at the first of `columns`.
void relu_backward_row(const float* gradient, const std::uint32_t* passed, ColumnRange columns, float scale,
                       float* out) {
  const Floats d;
  const hn::RebindToUnsigned<Floats> du;
  const auto bit_of_lane = hn::Shl(hn::Set(du, 1), hn::Iota(du, 0));
  const std::int64_t last_word = (columns.first + columns.count - 1) / 32;
  auto column = static_cast<std::uint64_t>(columns.first);
  for_each_vector(out, columns.count, [&](const auto& load) HWY_ATTR {
    const auto word = static_cast<std::int64_t>(column / 32);
    const std::uint64_t bits = (std::uint64_t{passed[std::min(word + 1, last_word)]} << 32U) | passed[word];
    const auto is_set = hn::TestBit(hn::Set(du, static_cast<std::uint32_t>(bits >> (column % 32))), bit_of_lane);
    column += kLanes;
    return hn::IfThenElseZero(hn::RebindMask(d, is_set), hn::Mul(load(gradient), hn::Set(d, scale)));
  });
}

}  // namespace
}  // namespace graft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft {
namespace {
constexpr std::int64_t kLeastParallelValues = 1 << 16;
}

HWY_EXPORT(forward_row);
HWY_EXPORT(mark_positive_row);
HWY_EXPORT(relu_backward_row);

bool dropout_keeps(const Epilogue& epilogue, std::int64_t row, std::int64_t column) {
  return epilogue.mask(row).keeps(column);
}

void activate_row(const Epilogue& epilogue, std::int64_t row, const float* in, float* out, std::int64_t width) {
  HWY_DYNAMIC_DISPATCH(forward_row)(epilogue, row, {0, width}, in, out);
}

void activate_backward_row(const Epilogue& epilogue, std::int64_t row, ColumnRange columns, ConstMatrix gradient,
                           ConstBitMatrix passed, float* out) {
  const float* in = gradient.row(row) + columns.first;
  if (epilogue.relu) {
    const float scale = 1 / (1 - epilogue.drop_probability);
    HWY_DYNAMIC_DISPATCH(relu_backward_row)(in, passed.row(row), columns, scale, out);
  } else {
    Epilogue dropout = epilogue;
    dropout.bias = nullptr;
    HWY_DYNAMIC_DISPATCH(forward_row)(dropout, row, columns, in, out);
  }
}

void activate(const Epilogue& epilogue, ConstMatrix in, Matrix out) {
#pragma omp parallel for if (in.rows * in.width > kLeastParallelValues)
  for (std::int64_t row = 0; row < in.rows; ++row) activate_row(epilogue, row, in.row(row), out.row(row), in.width);
}

void mark_positive(ConstMatrix output, BitMatrix passed) {
#pragma omp parallel for if (output.rows * output.width > kLeastParallelValues)
  for (std::int64_t row = 0; row < output.rows; ++row)
    HWY_DYNAMIC_DISPATCH(mark_positive_row)(output.row(row), output.width, passed.row(row));
}

void activate_backward(const Epilogue& epilogue, ConstMatrix gradient, ConstBitMatrix passed, Matrix out) {
#pragma omp parallel for if (out.rows * out.width > kLeastParallelValues)
  for (std::int64_t row = 0; row < out.rows; ++row)
    activate_backward_row(epilogue, row, {0, gradient.width}, gradient, passed, out.row(row));
}

void drop_sparse(const Epilogue& epilogue, SparseMatrix in, float* out) {
  const Csr& pattern = *in.pattern;
#pragma omp parallel for if (pattern.entries() > kLeastParallelValues)
  for (Index row = 0; row < pattern.rows(); ++row) {
    const RowMask mask = epilogue.mask(row);
    for (std::int64_t e = pattern.offsets[row]; e < pattern.offsets[row + 1]; ++e) {
      out[e] = in.values[e] * (static_cast<float>(mask.keeps(pattern.columns[e])) * mask.scale);
    }
  }
}

}  // namespace graft
#endif
