#include "core/src/graph/relation_edges.hpp"

#include <algorithm>

namespace graft {

RelationEdges as_one_relation(const Csr& graph) {
  RelationEdges edges{.count = 1, .sources = {.columns = graph.columns}};
  for (Index target = 0; target < graph.rows(); ++target) {
    if (graph.degree(target) > 0) {
      edges.relations.columns.push_back(0);
      edges.sources.offsets.push_back(graph.offsets[target + 1]);
    }
    edges.relations.end_row();
  }
  return edges;
}

RelationEdges reorder(const RelationEdges& edges, std::span<const Index> order) {
  std::vector<Index> position(order.size());
  for (Index at = 0; const Index vertex : order) position[vertex] = at++;

  RelationEdges result{.count = edges.count};
  std::vector<Index>& sources = result.sources.columns;
  sources.reserve(edges.sources.columns.size());
  for (const Index target : order) {
    for (Index bundle = edges.first_bundle(target); bundle < edges.first_bundle(target + 1); ++bundle) {
      result.relations.columns.push_back(edges.relations.columns[bundle]);
      for (const Index source : edges.sources[bundle]) sources.push_back(position[source]);
      std::sort(sources.begin() + result.sources.offsets.back(), sources.end());
      result.sources.end_row();
    }
    result.relations.end_row();
  }
  return result;
}

}  // namespace graft
