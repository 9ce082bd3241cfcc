#include "core/src/graph/degrees.hpp"

namespace graft {

DegreeTable::DegreeTable(const Csr& graph) : values_(std::int64_t{graph.rows()} * kColumns) {
  const auto add = [&](std::int64_t vertex, Column count, double weight) {
    values_[(vertex * kColumns) + count] += 1;
    values_[(vertex * kColumns) + count + 1] += weight;
  };
  for (Index target = 0; target < graph.rows(); ++target) {
    for (std::int64_t edge = graph.offsets[target]; edge < graph.offsets[target + 1]; ++edge) {
      const double weight = graph.weights.empty() ? 1 : graph.weights[edge];
      add(target, kIn, weight);
      add(graph.columns[edge], kOut, weight);
      if (graph.columns[edge] == target) add(target, kLoops, weight);
    }
  }
}

std::vector<float> DegreeTable::rows_of(std::span<const GlobalId> vertices) const {
  std::vector<float> rows;
  rows.reserve(vertices.size() * kColumns);
  for (const GlobalId vertex : vertices) {
    for (const double value : std::span(values_).subspan(to_integer(vertex) * kColumns, kColumns))
      rows.push_back(static_cast<float>(value));
  }
  return rows;
}

}  // namespace graft
