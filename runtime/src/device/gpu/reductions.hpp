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

inline int lanes_of(const TieCounts& job) { return lanes_for(job.out.width, job.in.data, job.out.data, job.most.data); }

template <int kLanes>
GRAFT_KERNEL Lanes<kLanes> term(const TieCounts& job, Cell target, std::int64_t entry) {
  const auto row = Lanes<kLanes>::load(Cell{job.edges.columns[entry], target.column}.in(job.in));
  const auto most = Lanes<kLanes>::load(target.in(job.most));
  return Lanes<kLanes>::of([&](int lane) { return row[lane] == most[lane] ? 1.0F : 0.0F; });
}

template <int kLanes>
GRAFT_KERNEL void finish(const TieCounts& job, Cell target, std::int64_t /*degree*/, Lanes<kLanes> ties) {
  ties.store(target.in(job.out));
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

/// The edges that some threads reduce together: a piece, or a row. The pieces take longest, and so come first.
struct Stretch {
  GRAFT_KERNEL Stretch(const Pattern& edges, std::int64_t number)
      : is_piece(number < edges.piece_count),
        row(is_piece ? edges.pieces[number].row : number - edges.piece_count),
        first(is_piece ? edges.pieces[number].first_entry : edges.offsets[row]),
        left(edges.offsets[row + 1] - first) {}

  GRAFT_KERNEL bool is_whole_hub() const { return !is_piece && left > kPieceEdges; }
  GRAFT_KERNEL std::int64_t last() const { return first + (left < kPieceEdges ? left : kPieceEdges); }

  /// `task` has the stretch's number as its row.
  template <class Job, int kLanes>
  GRAFT_KERNEL void keep(const Job& job, Cell task, Lanes<kLanes> total) const {
    if (!is_piece) return finish(job, Cell{row, task.column}, left, total);
    total.store(task.in(Matrix{job.edges.partials, job.edges.piece_count, job.out.width}));
  }

  bool is_piece;
  std::int64_t row;
  std::int64_t first;
  std::int64_t left;  // of the row's edges, from `first` on
};

/// Reduces the pieces, and the rows that are no hubs.
template <class Job, int kLanes>
struct ReduceEdges {
  Job job;

  std::int64_t threads() const { return (job.edges.piece_count + job.edges.rows) * (job.out.width / kLanes); }

  GRAFT_KERNEL void operator()(std::int64_t thread) const {
    const Cell task = cell_of<kLanes>(thread, job.out.width);
    const Stretch edges(job.edges, task.row);
    if (edges.is_whole_hub()) return;
    const auto term_at = [&](std::int64_t entry) { return term<kLanes>(job, Cell{edges.row, task.column}, entry); };
    edges.keep(job, task, fold<Job, kLanes>(edges.first, edges.last(), term_at));
  }
};

/// The same for a Sum. With several `kGroups` of columns for each thread, a warp takes a row, so that an edge's index
/// and weight are read once for all of them; that is for weights without heads.
template <int kLanes, int kGroups, int kInFlight>
struct SumEdges {
  static constexpr std::int64_t kStride = 32 * kLanes;  // between a thread's groups

  explicit SumEdges(const Sum& sum)
      : job(sum),
        threads_per_row(kGroups == 1 ? sum.out.width / kLanes
                                     : 32 * ((sum.out.width + (kGroups * kStride) - 1) / (kGroups * kStride))),
        head_width(static_cast<int>(sum.out.width / (sum.weights.data == nullptr ? 1 : sum.weights.width))) {}

  std::int64_t threads() const { return (job.edges.piece_count + job.edges.rows) * threads_per_row; }

  GRAFT_KERNEL void operator()(std::int64_t thread) const {
    const Cell place = cell_of<1>(thread, threads_per_row);
    const Cell task{place.row, (place.column / 32 * kGroups * kStride) + (place.column % 32 * kLanes)};
    const Stretch edges(job.edges, task.row);
    if (edges.is_whole_hub() || task.column >= job.out.width) return;
    const int head = static_cast<int>(task.column) / head_width;

    Lanes<kLanes> totals[kGroups]{};
    std::int64_t entry = edges.first;
    for (; entry + kInFlight <= edges.last(); entry += kInFlight) add<kInFlight>(entry, task.column, head, totals);
    for (; entry < edges.last(); ++entry) add<1>(entry, task.column, head, totals);
    GRAFT_UNROLLED
    for (int group = 0; group < kGroups; ++group) {
      if (has_group(task.column, group))
        edges.keep(job, Cell{task.row, task.column + (group * kStride)}, totals[group]);
    }
  }

  GRAFT_KERNEL bool has_group(std::int64_t column, int group) const {
    return group == 0 || column + (group * kStride) < job.out.width;
  }

  /// All loads come before the first sum, which hides the memory's latency.
  template <int kEdges>
  GRAFT_KERNEL void add(std::int64_t first, std::int64_t column, int head, Lanes<kLanes>* totals) const {
    float factors[kEdges];
    Lanes<kLanes> rows[kEdges][kGroups]{};
    GRAFT_UNROLLED
    for (int i = 0; i < kEdges; ++i) {
      const Index source = job.edges.columns[first + i];
      factors[i] = job.source_scale == nullptr ? 1.0F : job.source_scale[source];
      if (job.weights.data != nullptr)
        factors[i] *=
            *Cell{job.edge_of_entry == nullptr ? first + i : job.edge_of_entry[first + i], head}.in(job.weights);
      GRAFT_UNROLLED
      for (int group = 0; group < kGroups; ++group) {
        if (has_group(column, group))
          rows[i][group] = Lanes<kLanes>::load(Cell{source, column + (group * kStride)}.in(job.in));
      }
    }
    GRAFT_UNROLLED
    for (int i = 0; i < kEdges; ++i) {
      GRAFT_UNROLLED
      for (int group = 0; group < kGroups; ++group) {
        const Lanes<kLanes> total = totals[group];
        totals[group] =
            Lanes<kLanes>::of([&](int lane) { return fmaf(factors[i], rows[i][group][lane], total[lane]); });
      }
    }
  }

  Sum job;
  std::int64_t threads_per_row;
  int head_width;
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
