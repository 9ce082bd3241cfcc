#include <algorithm>
#include <limits>

#include "core/src/kernels/edges.hpp"
#include "core/src/kernels/row_ranges.hpp"
#include "core/src/kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/src/kernels/edge_reductions.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graft::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr std::int64_t kLanes = hn::MaxLanes(Floats());
constexpr std::int64_t kLineFloats = 16;
constexpr std::int64_t kPrefetchEdges = 8;

/// Some columns of one row of a result, which are reduced over that row's entries.
struct Reduced {
  const Csr* edges;
  Index row;
  ColumnRange columns;
  ConstMatrix prefetched;  // the rows that the entries name
  float start;
  Matrix out;
};

/// Reduces kVectors vectors in registers. If `kPartial`, the one vector has only `lanes` lanes.
template <int kVectors, bool kPartial, class Step>
HWY_INLINE void reduce_vectors(const Reduced& job, std::int64_t column, std::size_t lanes, const Step& step) {
  const Floats d;
  Vector results[kVectors];
  GRAFT_UNROLL
  for (Vector& result : results) result = hn::Set(d, job.start);
  const Index* others = job.edges->columns.data();
  const std::int64_t last_entry = job.edges->entries() - 1;
  for (std::int64_t e = job.edges->offsets[job.row], end = job.edges->offsets[job.row + 1]; e < end; ++e) {
    const float* ahead = job.prefetched.row(others[std::min(e + kPrefetchEdges, last_entry)]) + column;
    GRAFT_UNROLL
    for (std::int64_t at = 0; at < kVectors * kLanes; at += kLineFloats) __builtin_prefetch(ahead + at);
    GRAFT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      results[v] = step(results[v], e, others[e], [&](const float* row) HWY_ATTR {
        return kPartial ? hn::LoadN(d, row + column, lanes) : hn::LoadU(d, row + column + (v * kLanes));
      });
    }
  }
  GRAFT_UNROLL
  for (int v = 0; v < kVectors; ++v) hn::StoreN(results[v], d, job.out.row(job.row) + column + (v * kLanes), lanes);
}

/// result = step(result, entry, the row that it names, load), where load(p) reads the same columns of the row at p.
template <class Step>
HWY_INLINE void reduce_row(const Reduced& job, const Step& step) {
  constexpr int kVectors = 4;
  const std::int64_t end = job.columns.first + job.columns.count;
  std::int64_t at = job.columns.first;
  for (; at + (kVectors * kLanes) <= end; at += kVectors * kLanes)
    reduce_vectors<kVectors, false>(job, at, kLanes, step);
  for (; at + kLanes <= end; at += kLanes) reduce_vectors<1, false>(job, at, kLanes, step);
  if (at < end) reduce_vectors<1, true>(job, at, end - at, step);
}

void maximum_range(const Csr& edges, ConstMatrix in, Matrix out, Index first, Index last) {
  for (Index row = first; row < last; ++row) {
    const float start = edges.degree(row) == 0 ? 0 : -std::numeric_limits<float>::infinity();
    reduce_row({&edges, row, {0, out.width}, in, start, out},
               [in](Vector most, std::int64_t, Index source, const auto& load) HWY_ATTR {
                 const Vector value = load(in.row(source));
                 return hn::IfThenElse(hn::Or(hn::Gt(value, most), hn::IsNaN(value)), value, most);
               });
  }
}

void ties_range(const Csr& edges, ConstMatrix in, ConstMatrix most, Matrix out, Index first, Index last) {
  for (Index row = first; row < last; ++row) {
    reduce_row({&edges, row, {0, out.width}, in, 0, out},
               [in, highest = most.row(row)](Vector ties, std::int64_t, Index source, const auto& load) HWY_ATTR {
                 return hn::Add(ties,
                                hn::IfThenElseZero(hn::Eq(load(in.row(source)), load(highest)), hn::Set(Floats(), 1)));
               });
  }
}

void spread_range(const Csr& transposed, ConstMatrix in, ConstMatrix most, ConstMatrix shares, Matrix out, Index first,
                  Index last) {
  for (Index row = first; row < last; ++row) {
    reduce_row({&transposed, row, {0, out.width}, most, 0, out},
               [most, shares, own = in.row(row)](Vector sum, std::int64_t, Index target, const auto& load) HWY_ATTR {
                 return hn::Add(
                     sum, hn::IfThenElseZero(hn::Eq(load(own), load(most.row(target))), load(shares.row(target))));
               });
  }
}

/// `rows` has the other ends for each row of `job.targets`, and `edges` their numbers.
void slopes_range(const Csr& rows, const Csr& edges, const AdditiveScores& job, ConstMatrix gradient, Matrix out,
                  Index first, Index last) {
  const Floats d;
  const std::int64_t head_width = job.attention.width;
  for (Index row = first; row < last; ++row) {
    for (std::int64_t head = 0; head < gradient.width; ++head) {
      reduce_row(
          {&rows, row, {head * head_width, head_width}, job.sources, 0, out},
          [&, own = job.targets.row(row)](Vector sum, std::int64_t entry, Index other, const auto& load) HWY_ATTR {
            const float slope = gradient.row(edges.columns[entry])[head];
            const auto is_positive = hn::Gt(hn::Add(load(job.sources.row(other)), load(own)), hn::Zero(d));
            return hn::Add(sum, hn::IfThenElse(is_positive, hn::Set(d, slope), hn::Set(d, slope * job.slope)));
          });
    }
  }
}

float score_of(const float* source, const float* target, const float* attention, std::int64_t width, float slope) {
  const Floats d;
  Vector sum = hn::Zero(d);
  const auto add = [&](const auto& load) HWY_ATTR {
    const Vector both = hn::Add(load(source), load(target));
    sum = hn::MulAdd(load(attention), hn::IfNegativeThenElse(both, hn::Mul(both, hn::Set(d, slope)), both), sum);
  };
  std::int64_t at = 0;
  for (; at + kLanes <= width; at += kLanes) add([&](const float* row) HWY_ATTR { return hn::LoadU(d, row + at); });
  if (at < width) add([&](const float* row) HWY_ATTR { return hn::LoadN(d, row + at, width - at); });
  return hn::ReduceSum(d, sum);
}

void scores_range(const Csr& edges, const AdditiveScores& job, Matrix out, Index first, Index last) {
  const std::int64_t head_width = job.attention.width;
  for (Index row = first; row < last; ++row) {
    for (std::int64_t e = edges.offsets[row]; e < edges.offsets[row + 1]; ++e) {
      const float* ahead = job.sources.row(edges.columns[std::min(e + 2, edges.entries() - 1)]);
      for (std::int64_t at = 0; at < job.sources.width; at += kLineFloats) __builtin_prefetch(ahead + at);
      for (std::int64_t head = 0; head < out.width; ++head)
        out.row(e)[head] =
            score_of(job.sources.row(edges.columns[e]) + (head * head_width),
                     job.targets.row(row) + (head * head_width), job.attention.row(head), head_width, job.slope);
    }
  }
}

}  // namespace
}  // namespace graft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graft {

HWY_EXPORT(maximum_range);
HWY_EXPORT(ties_range);
HWY_EXPORT(spread_range);
HWY_EXPORT(slopes_range);
HWY_EXPORT(scores_range);

void maximum(const Csr& edges, ConstMatrix in, Matrix out) {
  for_row_ranges(edges, out.width,
                 [&](Index first, Index last) { HWY_DYNAMIC_DISPATCH(maximum_range)(edges, in, out, first, last); });
}

void count_ties(const Csr& edges, ConstMatrix in, ConstMatrix most, Matrix out) {
  for_row_ranges(edges, out.width,
                 [&](Index first, Index last) { HWY_DYNAMIC_DISPATCH(ties_range)(edges, in, most, out, first, last); });
}

void spread_over_ties(const Csr& transposed, ConstMatrix in, ConstMatrix most, ConstMatrix shares, Matrix out) {
  for_row_ranges(transposed, out.width, [&](Index first, Index last) {
    HWY_DYNAMIC_DISPATCH(spread_range)(transposed, in, most, shares, out, first, last);
  });
}

void additive_scores(const EdgeIndex& edges, const AdditiveScores& job, Matrix out) {
  for_row_ranges(edges.sources_of_target, job.sources.width, [&](Index first, Index last) {
    HWY_DYNAMIC_DISPATCH(scores_range)(edges.sources_of_target, job, out, first, last);
  });
}

void sum_slopes(const EdgeIndex& edges, const AdditiveScores& job, ConstMatrix gradient, Matrix of_sources,
                Matrix of_targets) {
  const auto sum = [&](const Csr& rows, const Csr& numbers, const AdditiveScores& ends, Matrix out) {
    for_row_ranges(rows, out.width, [&](Index first, Index last) {
      HWY_DYNAMIC_DISPATCH(slopes_range)(rows, numbers, ends, gradient, out, first, last);
    });
  };
  sum(edges.sources_of_target, edges.edges_of_target, job, of_targets);
  sum(edges.targets_of_source, edges.edges_of_source, {job.targets, job.sources, job.attention, job.slope}, of_sources);
}

}  // namespace graft
#endif
