#include "runtime/src/task/batches/hidden_pairs.hpp"

namespace graft {
namespace {

void add_edges(const Dataset& dataset, Index source, Index target, std::vector<HiddenEdge>& edges) {
  const Csr& graph = dataset.graph;
  const std::int64_t entry = graph.find(target, source);
  if (entry < 0 || source == target) return;
  edges.push_back({target, kAllRelations, source, graph.weights.empty() ? 1 : graph.weights[entry]});

  const RelationEdges& typed = dataset.relations;
  if (typed.empty()) return edges.push_back({target, 0, source});  // for a model that takes it for one relation
  for (Index bundle = typed.first_bundle(target); bundle < typed.first_bundle(target + 1); ++bundle) {
    if (typed.sources.find(bundle, source) >= 0) edges.push_back({target, typed.relations.columns[bundle], source});
  }
}

}  // namespace

void HiddenPairs::add(const Dataset& dataset, Index source, Index target) {
  add_edges(dataset, source, target, edges);
  add_edges(dataset, target, source, edges);
  firsts.push_back(std::ssize(edges));
}

}  // namespace graft
