#include "datasets/src/readers/edges/edge_rows.hpp"

#include <algorithm>
#include <vector>

#include "datasets/src/table/cell_ids.hpp"

namespace graft {

RelationTable read_edge_rows(Table& table, EdgeRowColumns& columns, const EndsOfRow& ends_of, ReadingLog& log) {
  EdgeSpool edges(table.path().string());
  std::vector<Index> relations;
  for (Index row = 0; table.next(); ++row) {
    std::optional<Edge> edge = ends_of(row);
    if (!edge) continue;
    if (columns.weight) edge->weight = table.number(*columns.weight, "correct it, or set dataset.edge_weights=false");
    edges.add(*edge);
    if (columns.has_relations) relations.push_back(edge->relation);
    if (columns.links) columns.links->add_row(table, edge->weight);
    if (columns.features) columns.features->add_row(table);
  }

  RelationTable result{.edges =
                           columns.has_relations ? with_relations(edges.list(), std::move(relations)) : edges.list()};
  if (columns.features) result.features.cells = columns.features->finish();
  if (columns.links) columns.links->finish(table, result.edges, result.links, log);
  return result;
}

bool has_no_key(Table& table, std::span<const std::size_t> columns, const VertexIds* known) {
  const auto is_null = [&](std::size_t column) { return table.is_null(column); };
  if (std::ranges::none_of(columns, is_null)) return false;
  const auto cannot_be_key = [&](std::size_t column) { return is_null(column) && is_surely_null(table.cell(column)); };
  return known == nullptr || std::ranges::any_of(columns, cannot_be_key) || !known->find(table.key(columns));
}

}  // namespace graft
