#include "core/src/kernels/packing.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "core/src/kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/src/kernels/packing.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graft::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
constexpr std::int64_t kLanes = hn::MaxLanes(Floats());

std::int64_t lanes() { return kLanes; }

auto load_up_to(const float* values, std::int64_t left) {
  return left >= kLanes ? hn::LoadU(Floats(), values) : hn::LoadN(Floats(), values, left);
}

auto lanes_marked(const std::uint32_t* bits, std::int64_t column) {
  const hn::RebindToUnsigned<Floats> du;
  const auto bit_of_lane = hn::Shl(hn::Set(du, 1), hn::Iota(du, 0));
  return hn::RebindMask(Floats(), hn::TestBit(hn::Set(du, bits[column / 32] >> (column % 32)), bit_of_lane));
}

void mark_nonzeros(const float* row, std::int64_t width, std::uint32_t* bits) {
  const Floats d;
  std::fill_n(bits, words_for(width), 0);
  for (std::int64_t at = 0; at < width; at += kLanes)
    bits[at / 32] |= hn::BitsFromMask(d, hn::Not(hn::Eq(load_up_to(row + at, width - at), hn::Zero(d)))) << (at % 32);
}

/// This and the next may touch a vector beyond the marked `values`.
void take_marked(const float* row, std::int64_t width, const std::uint32_t* bits, float* values) {
  for (std::int64_t at = 0; at < width; at += kLanes)
    values += hn::CompressStore(load_up_to(row + at, width - at), lanes_marked(bits, at), Floats(), values);
}

void put_marked(const float* values, std::int64_t width, const std::uint32_t* bits, float* row) {
  const Floats d;
  for (std::int64_t at = 0; at < width; at += kLanes) {
    const auto marked = lanes_marked(bits, at);
    hn::StoreN(hn::LoadExpand(marked, d, values), d, row + at, width - at);
    values += hn::CountTrue(d, marked);
  }
}

/// Returns the scale, which is NaN if a value is not finite. Without a `seed` it rounds to the nearest step.
float to_int8(const float* values, std::int64_t count, const std::uint64_t* seed, std::int8_t* out) {
  constexpr float kMostSteps = 127;
  const Floats d;
  const hn::RebindToUnsigned<Floats> du;
  auto most = hn::Zero(d);
  auto poison = hn::Zero(d);
  for (std::int64_t at = 0; at < count; at += kLanes) {
    const auto value = load_up_to(values + at, count - at);
    most = hn::Max(most, hn::Abs(value));
    poison = hn::MulAdd(value, hn::Zero(d), poison);
  }
  const float scale = (hn::ReduceMax(d, most) / kMostSteps) + hn::ReduceSum(d, poison);
  const auto inverse = hn::Set(d, std::isnormal(scale) ? 1 / scale : 0);

  for (std::int64_t at = 0; at < count; at += kLanes) {
    const auto value = load_up_to(values + at, count - at);
    auto steps = hn::Mul(value, inverse);
    if (seed != nullptr) {  // the noise is a hash of the seed, the position and the value's own bits
      auto x = hn::Add(hn::BitCast(du, value), hn::Mul(hn::Iota(du, at), hn::Set(du, 0x9e3779b9U)));
      x = hn::Mul(hn::Xor(x, hn::Set(du, static_cast<std::uint32_t>(*seed))), hn::Set(du, 0x7feb352dU));
      x = hn::Mul(hn::Xor(x, hn::ShiftRight<15>(x)), hn::Set(du, 0x846ca68bU));
      const auto noise = hn::ConvertTo(d, hn::BitCast(hn::RebindToSigned<Floats>(), x));
      steps = hn::MulAdd(noise, hn::Set(d, 0x1p-32F), steps);
    }
    const hn::Rebind<std::int8_t, Floats> bytes;
    hn::StoreN(hn::DemoteTo(bytes, hn::NearestInt(steps)), bytes, out + at, count - at);
  }
  return scale;
}

void from_int8(const std::int8_t* in, std::int64_t count, float scale, float offset, float* values) {
#pragma omp simd
  for (std::int64_t at = 0; at < count; ++at) values[at] = (static_cast<float>(in[at]) + offset) * scale;
}

}  // namespace
}  // namespace graft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft {

HWY_EXPORT(lanes);
HWY_EXPORT(mark_nonzeros);
HWY_EXPORT(take_marked);
HWY_EXPORT(put_marked);
HWY_EXPORT(to_int8);
HWY_EXPORT(from_int8);

namespace {

enum class RowForm : std::uint8_t { empty, all_wanted, marked };

constexpr std::size_t kBlockValues = 64;  // of gradients, that share a scale

/// A narrow row would gain little from int8, and is often a score.
Compression compression_of_rows(Compression asked, double width) {
  constexpr double kLeastWidthForInt8 = 16;
  return asked == Compression::int8 && width < kLeastWidthForInt8 ? Compression::none : asked;
}

std::int64_t bytes_of_value(Compression compression) { return std::array{4, 2, 1}[static_cast<int>(compression)]; }

std::int64_t count_bits(std::span<const std::uint32_t> bits) {
  std::int64_t count = 0;
  for (const std::uint32_t word : bits) count += std::popcount(word);
  return count;
}

std::byte* put(std::byte* out, const void* from, std::size_t bytes) {
  std::memcpy(out, from, bytes);
  return out + bytes;
}

const std::byte* take(const std::byte* in, void* to, std::size_t bytes) {
  std::memcpy(to, in, bytes);
  return in + bytes;
}

std::byte* put_int8(std::span<const float> values, const std::uint64_t* seed, std::byte* out) {
  auto* const steps = reinterpret_cast<std::int8_t*>(out + sizeof(float));
  const float scale = HWY_DYNAMIC_DISPATCH(to_int8)(values.data(), std::ssize(values), seed, steps);
  return put(out, &scale, sizeof(scale)) + values.size();
}

const std::byte* take_int8(const std::byte* in, float offset, std::span<float> values) {
  float scale = 0;
  in = take(in, &scale, sizeof(scale));
  const auto* const steps = reinterpret_cast<const std::int8_t*>(in);
  HWY_DYNAMIC_DISPATCH(from_int8)(steps, std::ssize(values), scale, offset, values.data());
  return in + values.size();
}

/// One message's rows, one after the other.
class RowCoder {
 public:
  RowCoder(const RowFormat& format, std::int64_t width)
      : format_(&format),
        compression_(compression_of_rows(format.compression, static_cast<double>(width))),
        width_(width),
        bits_(words_for(width)),
        nonzeros_(bits_.size()),
        values_(width + HWY_DYNAMIC_DISPATCH(lanes)()) {}

  std::byte* pack(Index row, const float* values, std::byte* out) {
    mark_wanted(row);
    HWY_DYNAMIC_DISPATCH(mark_nonzeros)(values, width_, nonzeros_.data());
    std::ranges::transform(nonzeros_, bits_, nonzeros_.begin(), std::bit_and());
    const std::int64_t kept = count_bits(nonzeros_);
    const bool is_worth_marking = (count_bits(bits_) - kept) * bytes_of_value(compression_) > mask_bytes();
    const RowForm form = kept == 0 ? RowForm::empty : is_worth_marking ? RowForm::marked : RowForm::all_wanted;
    out = put(out, &form, sizeof(form));
    if (form != RowForm::all_wanted) bits_ = nonzeros_;
    if (form == RowForm::marked) out = put(out, bits_.data(), mask_bytes());
    note_travelled(row);
    if (form == RowForm::empty) return out;
    HWY_DYNAMIC_DISPATCH(take_marked)(values, width_, bits_.data(), values_.data());
    return put_values(out);
  }

  const std::byte* unpack(Index row, const std::byte* in, float* values) {
    RowForm form{};
    in = take(in, &form, sizeof(form));
    std::ranges::fill(bits_, 0);
    if (form == RowForm::all_wanted) mark_wanted(row);
    if (form == RowForm::marked) in = take(in, bits_.data(), mask_bytes());
    note_travelled(row);
    if (form != RowForm::empty) in = take_values(in);
    HWY_DYNAMIC_DISPATCH(put_marked)(values_.data(), width_, bits_.data(), values);
    return in;
  }

 private:
  std::int64_t mask_bytes() const { return (width_ + 7) / 8; }
  std::span<float> marked_values() { return std::span(values_).first(count_bits(bits_)); }

  void mark_wanted(Index row) {
    if (format_->wanted.data != nullptr) {
      std::copy_n(format_->wanted.row(row), bits_.size(), bits_.begin());
    } else {
      std::ranges::fill(bits_, ~0U);
      if (width_ % 32 != 0) bits_.back() = (1U << (width_ % 32)) - 1;
    }
  }

  void note_travelled(Index row) const {
    if (format_->travelled.data != nullptr) std::ranges::copy(bits_, format_->travelled.row(row));
  }

  std::byte* put_values(std::byte* out) {
    const std::span<const float> values = marked_values();
    if (compression_ == Compression::none) return put(out, values.data(), values.size_bytes());
    if (compression_ == Compression::int8) return put_int8(values, &format_->seed, out);
    for (const float value : values) {
      const hwy::bfloat16_t half = hwy::BF16FromF32(value);
      out = put(out, &half, sizeof(half));
    }
    return out;
  }

  const std::byte* take_values(const std::byte* in) {
    // A relay would take a zero for one of ReLU's, and ask for no gradient there.
    constexpr float kNotQuiteZero = 0x1p-20F;
    const std::span<float> values = marked_values();
    if (compression_ == Compression::none) return take(in, values.data(), values.size_bytes());
    if (compression_ == Compression::int8) return take_int8(in, kNotQuiteZero, values);
    for (float& value : values) {
      hwy::bfloat16_t half{};
      in = take(in, &half, sizeof(half));
      value = hwy::F32FromBF16(half);
    }
    return in;
  }

  const RowFormat* format_;
  Compression compression_;
  std::int64_t width_;
  std::vector<std::uint32_t> bits_;  // of the values that travel
  std::vector<std::uint32_t> nonzeros_;
  std::vector<float> values_;
};

}  // namespace

std::int64_t most_packed_bytes(std::int64_t width) { return 1 + (width * bytes_of_value(Compression::none)); }

double packed_bytes(double width, double density, bool is_wanted_known, Compression compression) {
  compression = compression_of_rows(compression, width);
  const double whole = width * static_cast<double>(bytes_of_value(compression));
  const double values = std::min(whole, (density * whole) + (is_wanted_known ? 0 : std::ceil(width / 8)));
  return 1 + (compression == Compression::int8 ? sizeof(float) : 0) + values;
}

std::size_t pack_rows(const RowFormat& format, ConstMatrix rows, Index first, Index count, std::byte* out) {
  RowCoder coder(format, rows.width);
  std::byte* end = out;
  for (Index row = first; row < first + count; ++row) end = coder.pack(row, rows.row(row), end);
  return end - out;
}

void unpack_rows(const RowFormat& format, const std::byte* in, Index first, Index count, Matrix rows) {
  RowCoder coder(format, rows.width);
  for (Index row = first; row < first + count; ++row) in = coder.unpack(row, in, rows.row(row));
}

std::size_t quantized_bytes(std::size_t values) {
  return values + ((values + kBlockValues - 1) / kBlockValues * sizeof(float));
}

void quantize_with_feedback(std::span<float> values, std::span<float> residuals, std::byte* out) {
  std::ranges::transform(values, residuals, residuals.begin(), std::plus());
  std::byte* end = out;
  for (std::size_t at = 0; at < values.size(); at += kBlockValues)
    end = put_int8(residuals.subspan(at, std::min(kBlockValues, values.size() - at)), nullptr, end);
  dequantize(out, values);
  std::ranges::transform(residuals, values, residuals.begin(), std::minus());
}

void dequantize(const std::byte* in, std::span<float> values) {
  for (std::size_t at = 0; at < values.size(); at += kBlockValues)
    in = take_int8(in, 0, values.subspan(at, std::min(kBlockValues, values.size() - at)));
}

}  // namespace graft
#endif
