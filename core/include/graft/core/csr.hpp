#pragma once

#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include <graft/core/ids.hpp>

namespace graft {

/// A sparse pattern in compressed rows. As a graph, row v lists the sources of the edges into v.
struct Csr {
  std::vector<std::int64_t> offsets{0};
  std::vector<Index> columns;

  Index rows() const { return static_cast<Index>(offsets.size()) - 1; }
  std::int64_t entries() const { return std::ssize(columns); }
  Index degree(Index row) const { return static_cast<Index>(offsets[row + 1] - offsets[row]); }
  std::span<const Index> operator[](Index row) const { return rows_between(row, row + 1); }
  std::span<const Index> rows_between(Index first, Index last) const {
    return {columns.data() + offsets[first], columns.data() + offsets[last]};
  }
  /// Closes the row that the columns pushed since the last call belong to.
  void end_row() { offsets.push_back(entries()); }
  bool operator==(const Csr&) const = default;
};

/// Builds a pattern in two passes: `visit(emit)` must call `emit(row, column)` for the same entries both times.
template <class Visit>
Csr build_csr(Index rows, const Visit& visit) {
  Csr csr{std::vector<std::int64_t>(static_cast<std::size_t>(rows) + 1)};
  visit([&](Index row, Index) { ++csr.offsets[row + 1]; });
  std::partial_sum(csr.offsets.begin(), csr.offsets.end(), csr.offsets.begin());
  csr.columns.resize(csr.offsets.back());
  std::vector<std::int64_t> next(csr.offsets.begin(), csr.offsets.end() - 1);
  visit([&](Index row, Index column) { csr.columns[next[row]++] = column; });
  return csr;
}

/// The transpose of rows [first, last), which become columns from 0. It has `columns` rows, each sorted.
Csr transpose(const Csr& csr, Index columns, Index first, Index last);
inline Csr transpose(const Csr& csr, Index columns) { return transpose(csr, columns, 0, csr.rows()); }

/// Sorts each row and keeps one of each repeated entry.
void sort_and_merge(Csr& csr);

/// The graph with every edge in both directions, once, and without self loops.
Csr symmetrize(const Csr& graph);

/// The subgraph on `vertices`, in which vertex i is `vertices[i]`. Rows are sorted.
Csr induce(const Csr& graph, std::span<const Index> vertices);

}  // namespace graft
