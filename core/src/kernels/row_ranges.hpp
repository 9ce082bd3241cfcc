#pragma once

#include <algorithm>
#include <ranges>

#include "core/src/graph/csr.hpp"

namespace graft {

/// Calls `work(first, last)` on ranges of rows with about equally many entries, on all threads. Small tasks handed out
/// in order keep the threads in one neighbourhood of the graph, which they share in cache.
void for_row_ranges(const Csr& edges, std::int64_t width, const auto& work) {
  constexpr std::int64_t kValuesPerTask = 1 << 19;
  constexpr std::int64_t kEdgesPerRow = 2;
  const auto work_before = [&](Index row) { return edges.offsets[row] + (kEdgesPerRow * row); };
  const std::int64_t work_per_task = 1 + (kValuesPerTask / std::max<std::int64_t>(width, 16));
  const auto first_row = [&](std::int64_t task) {
    const auto rows = std::views::iota(Index{0}, edges.rows());
    return static_cast<Index>(std::ranges::lower_bound(rows, task * work_per_task, {}, work_before) - rows.begin());
  };
  const std::int64_t tasks = (work_before(edges.rows()) + work_per_task - 1) / work_per_task;
#pragma omp parallel for schedule(dynamic) if (tasks > 1)
  for (std::int64_t task = 0; task < tasks; ++task) work(first_row(task), first_row(task + 1));
}

}  // namespace graft
