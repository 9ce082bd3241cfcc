#include "datasets/src/readers/edges/edge_rows.hpp"

#include <algorithm>
#include <vector>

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
    if (columns.times) columns.times->add_row(table);
    if (columns.features) columns.features->add_row(table);
  }

  RelationTable result{.edges =
                           columns.has_relations ? with_relations(edges.list(), std::move(relations)) : edges.list()};
  if (columns.features) result.features.cells = columns.features->finish();
  if (columns.links) columns.links->finish(table, result.edges, result.links, log.time_forms, log);
  if (columns.times) result.links.times = columns.times->finish(table, log);
  return result;
}

}  // namespace graft
