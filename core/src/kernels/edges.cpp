#include "core/src/kernels/edges.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/src/kernels/loss.hpp"
#include "core/src/kernels/row_ranges.hpp"
#include "core/src/kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/src/kernels/edges.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// After highway.h.
#include <hwy/contrib/math/math-inl.h>

#ifndef GRAFT_WEIGHTED_SUM_DEFINED
#define GRAFT_WEIGHTED_SUM_DEFINED
namespace graft {
namespace {

/// out[r] = sum over the entries (r, c) of weights[e] * in[c], where e is the entry's edge. If `dots` has data, it also
/// gets the product of own[r] and in[c] for each edge and head.
struct WeightedSum {
  const Csr* rows;
  const Csr* edges;
  ConstMatrix weights;
  ConstMatrix in;
  Matrix out;
  ConstMatrix own;
  Matrix dots;
};

}  // namespace
}  // namespace graft
#endif

HWY_BEFORE_NAMESPACE();
namespace graft::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
constexpr std::int64_t kLanes = hn::MaxLanes(Floats());
constexpr int kMaxVectors = 4;

/// Some columns of one head of one row: kVectors vectors, of which the last has `tail` lanes.
struct Piece {
  Index row;
  std::int64_t head;
  std::int64_t column;
  std::size_t tail;
  bool starts_head;
};

template <int kVectors, bool kPartial, bool kDots>
void sum_piece(const WeightedSum& job, const Piece& piece) {
  constexpr std::int64_t kLineFloats = 16;
  constexpr std::int64_t kPrefetchEdges = 12;
  const Floats d;
  const auto load = [&](const float* from, int v) HWY_ATTR {
    return kPartial && v == kVectors - 1 ? hn::LoadN(d, from + (v * kLanes), piece.tail)
                                         : hn::LoadU(d, from + (v * kLanes));
  };

  hn::Vec<Floats> sums[kVectors];
  hn::Vec<Floats> own[kVectors];
  GRAFT_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    sums[v] = hn::Zero(d);
    own[v] = kDots ? load(job.own.row(piece.row) + piece.column, v) : hn::Zero(d);
  }

  const Index* columns = job.rows->columns.data();
  const Index* edges = job.edges->columns.data();
  const float* in = job.in.data + piece.column;
  const std::int64_t width = job.in.width;
  const std::int64_t heads = job.weights.width;
  const std::int64_t last_entry = job.rows->entries() - 1;
  for (std::int64_t e = job.rows->offsets[piece.row], end = job.rows->offsets[piece.row + 1]; e < end; ++e) {
    const std::int64_t ahead = std::min(e + kPrefetchEdges, last_entry);
    GRAFT_UNROLL
    for (std::int64_t at = 0; at < kVectors * kLanes; at += kLineFloats)
      __builtin_prefetch(in + (columns[ahead] * width) + at);
    if (kDots) {
      __builtin_prefetch(job.weights.data + (edges[ahead] * heads));
      __builtin_prefetch(job.dots.data + (edges[ahead] * heads), 1);
    }
    const std::int64_t slot = (edges[e] * heads) + piece.head;
    const auto weight = hn::Set(d, job.weights.data[slot]);
    auto dot = hn::Zero(d);
    GRAFT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const auto value = load(in + (columns[e] * width), v);
      sums[v] = hn::MulAdd(weight, value, sums[v]);
      if (kDots) dot = hn::MulAdd(own[v], value, dot);
    }
    if (kDots) job.dots.data[slot] = hn::ReduceSum(d, dot) + (piece.starts_head ? 0 : job.dots.data[slot]);
  }

  GRAFT_UNROLL
  for (int v = 0; v < kVectors; ++v)
    hn::StoreN(sums[v], d, job.out.row(piece.row) + piece.column + (v * kLanes),
               v == kVectors - 1 ? piece.tail : kLanes);
}

template <bool kDots, int kVectors = kMaxVectors>
void choose_piece(const WeightedSum& job, Piece piece, std::int64_t columns) {
  if constexpr (kVectors > 1) {
    if (columns <= (kVectors - 1) * kLanes) return choose_piece<kDots, kVectors - 1>(job, piece, columns);
  }
  piece.tail = columns - ((kVectors - 1) * kLanes);
  (piece.tail == kLanes ? sum_piece<kVectors, false, kDots> : sum_piece<kVectors, true, kDots>)(job, piece);
}

void weighted_range(const WeightedSum& job, Index first, Index last) {
  const std::int64_t head_width = job.out.width / job.weights.width;
  const auto sum = job.dots.data == nullptr ? choose_piece<false> : choose_piece<true>;
  for (Index row = first; row < last; ++row) {
    for (std::int64_t head = 0; head < job.weights.width; ++head) {
      for (std::int64_t at = 0; at < head_width; at += kMaxVectors * kLanes)
        sum(job, {row, head, (head * head_width) + at, 0, at == 0}, std::min(kMaxVectors * kLanes, head_width - at));
    }
  }
}

void dot_range(std::span<const Index> left, std::span<const Index> right, ConstMatrix rows, float* out) {
  constexpr std::int64_t kLineFloats = 16;
  constexpr std::size_t kPrefetchPairs = 6;
  const Floats d;
  for (std::size_t pair = 0; pair < left.size(); ++pair) {
    const float* a = rows.row(left[pair]);
    const float* b = rows.row(right[pair]);
    const float* ahead = rows.row(right[std::min(pair + kPrefetchPairs, left.size() - 1)]);
    for (std::int64_t at = 0; at < rows.width; at += kLineFloats) __builtin_prefetch(ahead + at);
    auto sum = hn::Zero(d);
    std::int64_t at = 0;
    for (; at + kLanes <= rows.width; at += kLanes) sum = hn::MulAdd(hn::LoadU(d, a + at), hn::LoadU(d, b + at), sum);
    if (at < rows.width)
      sum = hn::MulAdd(hn::LoadN(d, a + at, rows.width - at), hn::LoadN(d, b + at, rows.width - at), sum);
    out[pair] = hn::ReduceSum(d, sum);
  }
}

void exponentiate(float* values, std::int64_t count) {
  const Floats d;
  for (std::int64_t at = 0; at < count; at += kLanes) {
    const auto exponent = hn::LoadN(d, values + at, count - at);
    const auto term = hn::IfThenZeroElse(hn::Lt(exponent, hn::Set(d, kLeastExponent)), hn::Exp(d, exponent));
    hn::StoreN(hn::IfThenElse(hn::IsNaN(exponent), exponent, term), d, values + at, count - at);
  }
}

}  // namespace
}  // namespace graft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft {

HWY_EXPORT(weighted_range);
HWY_EXPORT(dot_range);
HWY_EXPORT(exponentiate);

namespace {

void run(const WeightedSum& job) {
  for_row_ranges(*job.rows, job.out.width,
                 [&](Index first, Index last) { HWY_DYNAMIC_DISPATCH(weighted_range)(job, first, last); });
}

/// Calls `work(begin, end)` for each target in [first, last) and each of `width` columns. The column's values of the
/// target's edges are at begin, begin + width and so on.
void for_each_column(const Csr& edges, Index first, Index last, std::int64_t width, const auto& work) {
  for (Index row = first; row < last; ++row) {
    if (edges.degree(row) == 0) continue;
    for (std::int64_t column = 0; column < width; ++column)
      work((edges.offsets[row] * width) + column, edges.offsets[row + 1] * width);
  }
}

}  // namespace

EdgeIndex::EdgeIndex(Csr edges, Index sources)
    : sources_of_target(std::move(edges)),
      targets_of_source(transpose(sources_of_target, sources)),
      edges_of_target{sources_of_target.offsets, std::vector<Index>(count_of(sources_of_target.columns))},
      edges_of_source(build_csr(sources, [&](const auto& emit) {
        for (Index edge = 0; const Index source : sources_of_target.columns) emit(source, edge++);
      })) {
  std::iota(edges_of_target.columns.begin(), edges_of_target.columns.end(), 0);
  target_of_edge.reserve(edges_of_target.columns.size());
  for (Index target = 0; target < edges_of_target.rows(); ++target)
    target_of_edge.insert(target_of_edge.end(), edges_of_target.degree(target), target);
}

void gather_rows(std::span<const Index> rows, ConstMatrix in, Matrix out) {
  constexpr std::int64_t kLeastParallelValues = 1 << 15;
#pragma omp parallel for if (out.rows * out.width > kLeastParallelValues)
  for (std::int64_t i = 0; i < out.rows; ++i) {
    const float* from = in.row(rows[i]);
    float* to = out.row(i);
#pragma omp simd
    for (std::int64_t column = 0; column < out.width; ++column) to[column] = from[column];
  }
}

void pair_dots(std::span<const Index> left, std::span<const Index> right, ConstMatrix rows, Matrix out) {
  constexpr std::int64_t kPairsInTask = 2048;
#pragma omp parallel for schedule(dynamic) if (out.rows > kPairsInTask)
  for (std::int64_t first = 0; first < out.rows; first += kPairsInTask) {
    const std::int64_t count = std::min(kPairsInTask, out.rows - first);
    HWY_DYNAMIC_DISPATCH(dot_range)(left.subspan(first, count), right.subspan(first, count), rows, out.row(first));
  }
}

void edge_softmax(const EdgeIndex& edges, ConstMatrix scores, Matrix out) {
  const Csr& rows = edges.sources_of_target;
  const std::int64_t width = out.width;
  for_row_ranges(rows, width, [&](Index first, Index last) {
    for_each_column(rows, first, last, width, [&](std::int64_t begin, std::int64_t end) {
      float most = scores.data[begin];
      for (std::int64_t at = begin; at < end; at += width) most = std::max(most, scores.data[at]);
      for (std::int64_t at = begin; at < end; at += width) out.data[at] = scores.data[at] - most;
    });
    HWY_DYNAMIC_DISPATCH(exponentiate)(out.row(rows.offsets[first]),
                                       (rows.offsets[last] - rows.offsets[first]) * width);
    for_each_column(rows, first, last, width, [&](std::int64_t begin, std::int64_t end) {
      float sum = 0;
      for (std::int64_t at = begin; at < end; at += width) sum += out.data[at];
      const float scale = 1 / sum;
      for (std::int64_t at = begin; at < end; at += width) out.data[at] *= scale;
    });
  });
}

void edge_softmax_backward(const EdgeIndex& edges, ConstMatrix output, ConstMatrix gradient, Matrix out) {
  const std::int64_t width = out.width;
  for_row_ranges(edges.sources_of_target, width, [&](Index first, Index last) {
    for_each_column(edges.sources_of_target, first, last, width, [&](std::int64_t begin, std::int64_t end) {
      float mean = 0;
      for (std::int64_t at = begin; at < end; at += width) mean += output.data[at] * gradient.data[at];
      for (std::int64_t at = begin; at < end; at += width) out.data[at] = output.data[at] * (gradient.data[at] - mean);
    });
  });
}

void weighted_sum(const EdgeIndex& edges, ConstMatrix weights, ConstMatrix in, Matrix out) {
  run({&edges.sources_of_target, &edges.edges_of_target, weights, in, out});
}

void weighted_sum_backward(const EdgeIndex& edges, ConstMatrix weights, ConstMatrix in, ConstMatrix gradient,
                           Matrix weights_gradient, Matrix in_gradient) {
  run({&edges.targets_of_source, &edges.edges_of_source, weights, gradient, in_gradient, in, weights_gradient});
}

}  // namespace graft
#endif
