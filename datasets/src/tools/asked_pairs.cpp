#include "datasets/src/readers/edges/pair_tables.hpp"
#include "datasets/src/tools/tools.hpp"

namespace graft {

std::vector<Pair> read_asked_pairs(const std::filesystem::path& path, const DatasetOptions& options,
                                   const Dataset& dataset) {
  VertexIds ids(dataset.ids.empty() ? static_cast<Index>(dataset.info.vertices) : 0);
  for (const std::string& id : dataset.ids) ids.add(id);
  EdgeList list = read_pairs(path, {options}, ids, dataset.links.are_typed ? dataset.info.schema.types : GraphTypes());
  if (options.drop_unknown) list = without_unknown(std::move(list));

  std::vector<Pair> pairs;
  list.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice) pairs.push_back({edge.source, edge.target, edge.relation});
  });
  return pairs;
}

}  // namespace graft
