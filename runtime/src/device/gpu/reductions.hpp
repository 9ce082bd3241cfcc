#pragma once

#include <cmath>
#include <type_traits>

#include "runtime/src/device/gpu/jobs.hpp"
#include "runtime/src/device/gpu/lanes.hpp"

/// The kernels that reduce over each row's edges. A job says what an edge contributes, in `term`, and what becomes of
/// the total, in `finish`.
namespace graft::gpu {

inline int lanes_of(const Sum& job) {
  const std::int64_t heads = job.weights.data == nullptr ? 1 : job.weights.width;
  return lanes_for(job.out.width / heads, job.in.data, job.out.data, job.base.data);
}

template <int kLanes>
GRAFT_KERNEL Lanes<kLanes> term(const Sum& job, Cell target, std::int64_t entry) {
  const Index source = job.edges.columns[entry];
  float factor = job.source_scale == nullptr ? 1.0F : job.source_scale[source];
  if (job.weights.data != nullptr) {
    const std::int64_t edge = job.edge_of_entry == nullptr ? entry : job.edge_of_entry[entry];
    const auto head_width = static_cast<int>(job.out.width) / static_cast<int>(job.weights.width);
    factor *= *Cell{edge, static_cast<int>(target.column) / head_width}.in(job.weights);
  }
  const auto row = Lanes<kLanes>::load(Cell{source, target.column}.in(job.in));
  return Lanes<kLanes>::of([&](int lane) { return factor * row[lane]; });
}

template <int kLanes>
GRAFT_KERNEL void finish(const Sum& job, Cell target, std::int64_t degree, Lanes<kLanes> total) {
  const bool has_base = target.row < job.base.rows;
  if (degree == 0 && has_base && job.base.data == job.out.data) return;
  const float scale = job.target_scale == nullptr ? 1.0F : job.target_scale[target.row];
  const auto base = has_base ? Lanes<kLanes>::load(target.in(job.base)) : Lanes<kLanes>{};
  Lanes<kLanes>::of([&](int lane) { return base[lane] + (scale * total[lane]); }).store(target.in(job.out));
}

inline int lanes_of(const Maximum& job) { return lanes_for(job.out.width, job.in.data, job.out.data); }

template <int kLanes>
GRAFT_KERNEL Lanes<kLanes> term(const Maximum& job, Cell target, std::int64_t entry) {
  return Lanes<kLanes>::load(Cell{job.edges.columns[entry], target.column}.in(job.in));
}

template <int kLanes>
GRAFT_KERNEL void finish(const Maximum& job, Cell target, std::int64_t degree, Lanes<kLanes> total) {
  (degree == 0 ? Lanes<kLanes>{} : total).store(target.in(job.out));
}

inline int lanes_of(const TieShares& job) {
  return lanes_for(job.out.width, job.in.data, job.out.data, job.most.data, job.gradient.data);
}

template <int kLanes>
GRAFT_KERNEL Lanes<kLanes> term(const TieShares& job, Cell target, std::int64_t entry) {
  const auto row = Lanes<kLanes>::load(Cell{job.edges.columns[entry], target.column}.in(job.in));
  const auto most = Lanes<kLanes>::load(target.in(job.most));
  return Lanes<kLanes>::of([&](int lane) { return row[lane] == most[lane] ? 1.0F : 0.0F; });
}

template <int kLanes>
GRAFT_KERNEL void finish(const TieShares& job, Cell target, std::int64_t /*degree*/, Lanes<kLanes> ties) {
  const auto gradient = Lanes<kLanes>::load(target.in(job.gradient));
  Lanes<kLanes>::of([&](int lane) { return gradient[lane] / fmaxf(ties[lane], 1); }).store(target.in(job.out));
}

inline int lanes_of(const TieGradient& job) {
  return lanes_for(job.out.width, job.in.data, job.out.data, job.most.data, job.shares.data);
}

template <int kLanes>
GRAFT_KERNEL Lanes<kLanes> term(const TieGradient& job, Cell source, std::int64_t entry) {
  const Cell target{job.edges.columns[entry], source.column};
  const auto row = Lanes<kLanes>::load(source.in(job.in));
  const auto most = Lanes<kLanes>::load(target.in(job.most));
  const auto share = Lanes<kLanes>::load(target.in(job.shares));
  return Lanes<kLanes>::of([&](int lane) { return row[lane] == most[lane] ? share[lane] : 0.0F; });
}

template <int kLanes>
GRAFT_KERNEL void finish(const TieGradient& job, Cell source, std::int64_t /*degree*/, Lanes<kLanes> total) {
  total.store(source.in(job.out));
}

/// Combines `term_at(i)` over [first, last), in order. Several are loaded at once, which hides the memory's latency.
template <class Job, int kLanes, class TermAt>
GRAFT_KERNEL Lanes<kLanes> fold(std::int64_t first, std::int64_t last, const TermAt& term_at) {
  constexpr bool kTakesMaximum = std::is_same_v<Job, Maximum>;
  constexpr int kInFlight = 4;
  auto total = Lanes<kLanes>::of([](int) { return kTakesMaximum ? -INFINITY : 0.0F; });
  const auto include = [&](const Lanes<kLanes>& next) {
    total = Lanes<kLanes>::of([&](int lane) {
      if (!kTakesMaximum) return total[lane] + next[lane];
      return next[lane] > total[lane] || std::isnan(next[lane]) ? next[lane] : total[lane];
    });
  };
  for (; first + kInFlight <= last; first += kInFlight) {
    Lanes<kLanes> terms[kInFlight];
    GRAFT_UNROLLED
    for (int i = 0; i < kInFlight; ++i) terms[i] = term_at(first + i);
    GRAFT_UNROLLED
    for (const Lanes<kLanes>& next : terms) include(next);
  }
  for (; first < last; ++first) include(term_at(first));
  return total;
}

/// Reduces the pieces, which take longest and so come first, and the rows that are no hubs.
template <class Job, int kLanes>
struct ReduceEdges {
  Job job;

  std::int64_t threads() const { return (job.edges.piece_count + job.edges.rows) * (job.out.width / kLanes); }

  GRAFT_KERNEL void operator()(std::int64_t thread) const {
    const Pattern& edges = job.edges;
    const Cell task = cell_of<kLanes>(thread, job.out.width);
    const bool is_piece = task.row < edges.piece_count;
    const Cell cell{is_piece ? edges.pieces[task.row].row : task.row - edges.piece_count, task.column};
    const std::int64_t first = is_piece ? edges.pieces[task.row].first_entry : edges.offsets[cell.row];
    const std::int64_t left = edges.offsets[cell.row + 1] - first;
    if (!is_piece && left > kPieceEdges) return;
    const auto total = fold<Job, kLanes>(first, first + (left < kPieceEdges ? left : kPieceEdges),
                                         [&](std::int64_t entry) { return term<kLanes>(job, cell, entry); });
    if (is_piece) {
      total.store(task.in(Matrix{edges.partials, edges.piece_count, job.out.width}));
    } else {
      finish(job, cell, left, total);
    }
  }
};

template <class Job, int kLanes>
struct ReduceHubs {
  Job job;

  std::int64_t threads() const { return job.edges.hub_count * (job.out.width / kLanes); }

  GRAFT_KERNEL void operator()(std::int64_t thread) const {
    const Pattern& edges = job.edges;
    const Cell task = cell_of<kLanes>(thread, job.out.width);
    const Hub hub = edges.hubs[task.row];
    const std::int64_t degree = edges.offsets[hub.row + 1] - edges.offsets[hub.row];
    const Matrix partials{edges.partials, edges.piece_count, job.out.width};
    const auto total = fold<Job, kLanes>(
        hub.first_piece, hub.first_piece + ((degree + kPieceEdges - 1) / kPieceEdges),
        [&](std::int64_t piece) { return Lanes<kLanes>::load(Cell{piece, task.column}.in(partials)); });
    finish(job, Cell{hub.row, task.column}, degree, total);
  }
};

}  // namespace graft::gpu
