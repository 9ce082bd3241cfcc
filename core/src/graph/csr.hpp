#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "core/src/graph/ids.hpp"
#include "core/src/util/huge_pages.hpp"

namespace graft {

/// A sparse pattern in compressed rows. As a graph, row v lists the sources of the edges into v.
struct Csr {
  std::vector<std::int64_t> offsets{0};
  std::vector<Index> columns;
  std::vector<float> weights;  // of the entries; empty if all are 1

  Index rows() const { return static_cast<Index>(offsets.size()) - 1; }
  std::int64_t entries() const { return std::ssize(columns); }
  Index degree(Index row) const { return static_cast<Index>(offsets[row + 1] - offsets[row]); }
  std::span<const Index> operator[](Index row) const { return rows_between(row, row + 1); }
  std::span<const Index> rows_between(Index first, Index last) const {
    return {columns.data() + offsets[first], columns.data() + offsets[last]};
  }
  /// The position of an entry in a sorted row, or -1.
  std::int64_t find(Index row, Index column) const {
    const std::span<const Index> in_row = (*this)[row];
    const auto found = std::ranges::lower_bound(in_row, column);
    return found != in_row.end() && *found == column ? offsets[row] + (found - in_row.begin()) : -1;
  }
  /// Closes the row that the columns pushed since the last call belong to.
  void end_row() { offsets.push_back(entries()); }
  bool operator==(const Csr&) const = default;
};

/// Brings the start of some scattered `rows` into the cache, in arrays that have a value for each entry or are empty.
/// The loads of this loop overlap, which those of a loop with work in it cannot.
void prefetch_rows(const Csr& pattern, std::span<const Index> rows, const auto&... arrays) {
  for (const Index row : rows) {
    const std::int64_t first = pattern.offsets[row];
    (__builtin_prefetch(arrays.data() + (arrays.empty() ? 0 : first)), ...);
  }
}

/// Builds a pattern in two passes: `visit(emit)` must call `emit(row, column)` for the same entries both times.
template <class Visit>
Csr build_csr(Index rows, const Visit& visit) {
  Csr csr{std::vector<std::int64_t>(static_cast<std::size_t>(rows) + 1)};
  visit([&](Index row, Index) { ++csr.offsets[row + 1]; });
  std::partial_sum(csr.offsets.begin(), csr.offsets.end(), csr.offsets.begin());
  csr.columns = large_vector<Index>(csr.offsets.back());
  std::vector<std::int64_t> next(csr.offsets.begin(), csr.offsets.end() - 1);
  visit([&](Index row, Index column) { csr.columns[next[row]++] = column; });
  return csr;
}

/// The transpose of rows [first, last), which become columns from 0. It has `columns` rows, each sorted, and the
/// weights.
Csr transpose(const Csr& csr, Index columns, Index first, Index last);
inline Csr transpose(const Csr& csr, Index columns) { return transpose(csr, columns, 0, csr.rows()); }

/// Appends all `rows`, with any weights.
void append_rows(const Csr& rows, Csr& to);

/// Sorts each row of a pattern without weights, and keeps one of each repeated entry.
void sort_and_merge(Csr& csr);

/// The graph with every edge in both directions, once, and without self loops and weights.
Csr symmetrize(const Csr& graph);

/// Whether `symmetrize` would keep just these edges. It compares hashes, and so is wrong once in 2^64 graphs.
bool is_symmetrized(const Csr& graph);

/// The subgraph on `vertices`, in which vertex i is `vertices[i]`. Rows are sorted, and have no weights.
Csr induce(const Csr& graph, std::span<const Index> vertices);

}  // namespace graft
