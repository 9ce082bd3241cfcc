#include <graft/core/kernels/aggregate.hpp>

#include <algorithm>
#include <ranges>

#include "kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/aggregate.cpp"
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

/// Sums kVectors vectors of columns, from `column` on, of one row in registers. The last vector has `tail` lanes.
template <int kVectors, bool kScaled, bool kPartial>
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
    const auto scale = hn::Set(d, kScaled ? scales[sources[e]] : 1.0F);
    GRAFT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      sums[v] = kScaled ? hn::MulAdd(scale, load(from, v), sums[v]) : hn::Add(load(from, v), sums[v]);
    }
  }

  const auto scale = hn::Set(d, job.target_scale.empty() ? 1.0F : job.target_scale[row]);
  const float* base = row < job.base.rows ? job.base.row(row) + column : nullptr;
  float* out = job.out.row(row) + column;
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
template <int kVectors, bool kScaled, bool kPartial>
void sum_rows(const Aggregation& job, Index first, Index last, std::int64_t last_block) {
  const auto tail = static_cast<std::size_t>(job.out.width % kLanes);
  const bool in_place = job.base.data == job.out.data;
  for (Index row = first; row < last; ++row) {
    if (in_place && row < job.base.rows && job.edges->degree(row) == 0) continue;
    for (std::int64_t column = 0; column < last_block; column += kMaxVectors * kLanes) {
      sum_columns<kMaxVectors, kScaled, false>(job, row, column, 0);
    }
    sum_columns<kVectors, kScaled, kPartial>(job, row, last_block, tail);
  }
}

template <bool kScaled, int kVectors = kMaxVectors>
void choose_width(const Aggregation& job, Index first, Index last) {
  const std::int64_t last_block = (job.out.width - 1) / (kMaxVectors * kLanes) * (kMaxVectors * kLanes);
  if constexpr (kVectors > 1) {
    if (job.out.width - last_block <= (kVectors - 1) * kLanes)
      return choose_width<kScaled, kVectors - 1>(job, first, last);
  }
  if (job.out.width % kLanes == 0) {
    sum_rows<kVectors, kScaled, false>(job, first, last, last_block);
  } else {
    sum_rows<kVectors, kScaled, true>(job, first, last, last_block);
  }
}

void aggregate_range(const Aggregation& job, Index first, Index last) {
  if (job.source_scale.empty()) {
    choose_width<false>(job, first, last);
  } else {
    choose_width<true>(job, first, last);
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
  // Small tasks handed out in order keep all threads in one neighbourhood of the graph, which they share in cache.
  constexpr std::int64_t kValuesPerTask = 1 << 19;
  constexpr std::int64_t kEdgesPerRow = 2;
  const Csr& edges = *job.edges;
  const auto work_before = [&](Index row) { return edges.offsets[row] + (kEdgesPerRow * row); };
  const std::int64_t work = work_before(edges.rows());
  const std::int64_t work_per_task = 1 + (kValuesPerTask / std::max<std::int64_t>(job.out.width, 16));
  const auto first_row = [&](std::int64_t task) {
    const auto rows = std::views::iota(Index{0}, edges.rows());
    return static_cast<Index>(std::ranges::lower_bound(rows, task * work_per_task, {}, work_before) - rows.begin());
  };
  const std::int64_t tasks = (work + work_per_task - 1) / work_per_task;
#pragma omp parallel for schedule(dynamic) if (tasks > 1)
  for (std::int64_t task = 0; task < tasks; ++task) aggregate_rows(job, first_row(task), first_row(task + 1));
}

}  // namespace graft
#endif
