#include "core/src/kernels/aggregate.hpp"

#include <algorithm>

#include "core/src/kernels/row_ranges.hpp"
#include "core/src/kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/src/kernels/aggregate.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graft::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
constexpr std::int64_t kLanes = hn::MaxLanes(Floats());
constexpr int kMaxVectors = 8;
constexpr std::int64_t kLineFloats = 16;
constexpr std::int64_t kPrefetchEdges = 12;

enum Scaling : std::uint8_t { kUnscaled, kBySource, kByEdge };

/// Sums kVectors vectors of columns, from `column` on, of one row in registers. The last vector has `tail` lanes.
template <int kVectors, Scaling kScaling, bool kPartial>
HWY_INLINE void sum_columns(const Aggregation& job, Index row, std::int64_t column, std::size_t tail) {
  const Floats d;
  const auto load = [&](const float* from, int v) HWY_ATTR {
    return kPartial && v == kVectors - 1 ? hn::LoadN(d, from + (v * kLanes), tail) : hn::LoadU(d, from + (v * kLanes));
  };
  hn::Vec<Floats> sums[kVectors];
  GRAFT_UNROLL
  for (auto& sum : sums) sum = hn::Zero(d);

  const Index* sources = job.edges->columns.data();
  const float* in = job.in.data + column;
  const float* scales = job.source_scale.data();
  const std::int64_t width = job.in.width;
  const std::int64_t last_edge = job.edges->entries() - 1;
  for (std::int64_t e = job.edges->offsets[row], end = job.edges->offsets[row + 1]; e < end; ++e) {
    const float* ahead = in + (sources[std::min(e + kPrefetchEdges, last_edge)] * width);
    GRAFT_UNROLL
    for (std::int64_t at = 0; at < kVectors * kLanes; at += kLineFloats) __builtin_prefetch(ahead + at);
    const float* from = in + (sources[e] * width);
    float factor = kScaling == kByEdge ? job.edges->weights[e] : 1.0F;
    if (kScaling == kBySource || (kScaling == kByEdge && !job.source_scale.empty())) factor *= scales[sources[e]];
    const auto scale = hn::Set(d, factor);
    GRAFT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      sums[v] = kScaling != kUnscaled ? hn::MulAdd(scale, load(from, v), sums[v]) : hn::Add(load(from, v), sums[v]);
    }
  }

  const auto scale = hn::Set(d, job.target_scale.empty() ? 1.0F : job.target_scale[row]);
  const float* base = row - job.first_row < job.base.rows ? job.base.row(row - job.first_row) + column : nullptr;
  float* out = job.out.row(row - job.first_row) + column;
  GRAFT_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const auto result = hn::MulAdd(scale, sums[v], base == nullptr ? hn::Zero(d) : load(base, v));
    if (kPartial && v == kVectors - 1) {
      hn::StoreN(result, d, out + (v * kLanes), tail);
    } else {
      hn::StoreU(result, d, out + (v * kLanes));
    }
  }
}

/// Rows whose last block of columns is kVectors vectors wide.
template <int kVectors, Scaling kScaling, bool kPartial>
void sum_rows(const Aggregation& job, Index first, Index last, std::int64_t last_block) {
  const auto tail = static_cast<std::size_t>(job.out.width % kLanes);
  const bool in_place = job.base.data == job.out.data;
  for (Index row = first; row < last; ++row) {
    if (in_place && row - job.first_row < job.base.rows && job.edges->degree(row) == 0) continue;
    for (std::int64_t column = 0; column < last_block; column += kMaxVectors * kLanes) {
      sum_columns<kMaxVectors, kScaling, false>(job, row, column, 0);
    }
    sum_columns<kVectors, kScaling, kPartial>(job, row, last_block, tail);
  }
}

template <Scaling kScaling, int kVectors = kMaxVectors>
void choose_width(const Aggregation& job, Index first, Index last) {
  const std::int64_t last_block = (job.out.width - 1) / (kMaxVectors * kLanes) * (kMaxVectors * kLanes);
  if constexpr (kVectors > 1) {
    if (job.out.width - last_block <= (kVectors - 1) * kLanes)
      return choose_width<kScaling, kVectors - 1>(job, first, last);
  }
  if (job.out.width % kLanes == 0) {
    sum_rows<kVectors, kScaling, false>(job, first, last, last_block);
  } else {
    sum_rows<kVectors, kScaling, true>(job, first, last, last_block);
  }
}

void aggregate_range(const Aggregation& job, Index first, Index last) {
  if (job.weighted && !job.edges->weights.empty()) {
    choose_width<kByEdge>(job, first, last);
  } else if (job.source_scale.empty()) {
    choose_width<kUnscaled>(job, first, last);
  } else {
    choose_width<kBySource>(job, first, last);
  }
}

}  // namespace
}  // namespace graft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft {

HWY_EXPORT(aggregate_range);

void aggregate_rows(const Aggregation& job, Index first, Index last) {
  if (job.out.width > 0) HWY_DYNAMIC_DISPATCH(aggregate_range)(job, first, last);
}

void aggregate(const Aggregation& job) {
  for_row_ranges(*job.edges, job.out.width, [&](Index first, Index last) { aggregate_rows(job, first, last); });
}

}  // namespace graft
#endif
