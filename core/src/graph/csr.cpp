#include "core/src/graph/csr.hpp"

#include <algorithm>
#include <iterator>

#include "core/src/util/hash.hpp"
#include "core/src/util/invariant.hpp"

namespace graft {

namespace {

constexpr Index kRowsPerTask = 4096;

}  // namespace

Csr transpose(const Csr& csr, Index columns, Index first, Index last) {
  Csr result = build_csr(columns, [&](const auto& emit) {
    for (Index row = first; row < last; ++row) {
      for (const Index column : csr[row]) emit(column, row - first);
    }
  });
  if (csr.weights.empty()) return result;
  result.weights.resize(result.columns.size());
  std::vector<std::int64_t> next = result.offsets;
  for (std::int64_t entry = csr.offsets[first]; entry < csr.offsets[last]; ++entry)
    result.weights[next[csr.columns[entry]]++] = csr.weights[entry];
  return result;
}

void append_rows(const Csr& rows, Csr& to) {
  const std::int64_t before = to.entries();
  for (const std::int64_t end : std::span(rows.offsets).subspan(1)) to.offsets.push_back(before + end);
  to.columns.insert(to.columns.end(), rows.columns.begin(), rows.columns.end());
  to.weights.insert(to.weights.end(), rows.weights.begin(), rows.weights.end());
}

void sort_and_merge(Csr& csr) {
  assert_invariant(csr.weights.empty(), "only a pattern without weights is merged");
  bool has_repeats = false;
#pragma omp parallel for schedule(dynamic, kRowsPerTask) reduction(|| : has_repeats) if (csr.rows() > kRowsPerTask)
  for (Index row = 0; row < csr.rows(); ++row) {
    const std::span columns(csr.columns.data() + csr.offsets[row], csr.columns.data() + csr.offsets[row + 1]);
    if (std::ranges::adjacent_find(columns, std::greater_equal()) == columns.end()) continue;
    std::ranges::sort(columns);
    has_repeats = has_repeats || std::ranges::adjacent_find(columns) != columns.end();
  }
  if (!has_repeats) return;

  auto kept = csr.columns.begin();
  auto first = csr.columns.begin();
  for (Index row = 0; row < csr.rows(); ++row) {
    const auto last = csr.columns.begin() + csr.offsets[row + 1];
    const auto distinct = std::unique(first, last);
    kept = kept == first ? distinct : std::copy(first, distinct, kept);
    csr.offsets[row + 1] = kept - csr.columns.begin();
    first = last;
  }
  csr.columns.erase(kept, csr.columns.end());
  csr.columns.shrink_to_fit();
}

Csr symmetrize(const Csr& graph) {
  Csr both = build_csr(graph.rows(), [&](const auto& emit) {
    for (Index target = 0; target < graph.rows(); ++target) {
      for (const Index source : graph[target]) {
        if (source == target) continue;
        emit(target, source);
        emit(source, target);
      }
    }
  });
  sort_and_merge(both);
  return both;
}

bool is_symmetrized(const Csr& graph) {
  std::uint64_t imbalance = 0;
  std::int64_t loops = 0;
#pragma omp parallel for schedule(dynamic, kRowsPerTask) reduction(+ : imbalance, loops)
  for (Index target = 0; target < graph.rows(); ++target) {
    for (const Index source : graph[target]) {
      const std::uint64_t hash =
          mix(0, (std::uint64_t{kMaxVertices} * std::min(source, target)) + std::max(source, target));
      imbalance += source < target ? hash : -hash;
      loops += source == target ? 1 : 0;
    }
  }
  return imbalance == 0 && loops == 0;
}

Csr induce(const Csr& graph, std::span<const Index> vertices) {
  const Index rows = count_of(vertices);
  std::vector<Index> position = large_vector<Index>(graph.rows());
  std::ranges::fill(position, -1);
  for (Index row = 0; row < rows; ++row) position[vertices[row]] = row;

  Csr part{std::vector<std::int64_t>(vertices.size() + 1)};
#pragma omp parallel for schedule(dynamic, kRowsPerTask) if (rows > kRowsPerTask)
  for (Index row = 0; row < rows; ++row) {
    const std::span<const Index> sources = graph[vertices[row]];
    part.offsets[row + 1] = rows == graph.rows()
                                ? std::ssize(sources)
                                : std::ranges::count_if(sources, [&](Index source) { return position[source] >= 0; });
  }
  std::partial_sum(part.offsets.begin(), part.offsets.end(), part.offsets.begin());
  part.columns = large_vector<Index>(part.offsets.back());

#pragma omp parallel for schedule(dynamic, kRowsPerTask) if (rows > kRowsPerTask)
  for (Index row = 0; row < rows; ++row) {
    const auto first = part.columns.begin() + part.offsets[row];
    auto last = first;
    for (const Index source : graph[vertices[row]]) {
      if (position[source] >= 0) *last++ = position[source];
    }
    if (!std::is_sorted(first, last)) std::sort(first, last);
  }
  return part;
}

}  // namespace graft
