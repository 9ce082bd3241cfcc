#include <graft/core/csr.hpp>

#include <algorithm>
#include <iterator>

namespace graft {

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

void sort_and_merge(Csr& csr) {
  auto kept = csr.columns.begin();
  auto first = csr.columns.begin();
  for (Index row = 0; row < csr.rows(); ++row) {
    const auto last = csr.columns.begin() + csr.offsets[row + 1];
    if (!std::is_sorted(first, last)) std::sort(first, last);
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

Csr induce(const Csr& graph, std::span<const Index> vertices) {
  std::vector<Index> position(graph.rows(), -1);
  std::int64_t entries = 0;
  for (Index i = 0; const Index vertex : vertices) {
    position[vertex] = i++;
    entries += graph.degree(vertex);
  }
  Csr part;
  part.columns.reserve(entries);
  for (const Index vertex : vertices) {
    for (const Index source : graph[vertex]) {
      if (position[source] >= 0) part.columns.push_back(position[source]);
    }
    part.end_row();
  }
  sort_and_merge(part);
  return part;
}

}  // namespace graft
