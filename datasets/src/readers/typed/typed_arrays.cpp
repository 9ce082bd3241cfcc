#include <spdlog/fmt/fmt.h>

#include "datasets/src/readers/typed/typed_readers.hpp"

namespace graft {
namespace {

std::vector<Index> read_types(ArrayFile file, std::int64_t count, const char* of_what, std::int64_t limit) {
  if (file.size() != count)
    throw InputError({file.name()}, fmt::format("the shape is {} but there are {} {}; give one type for each",
                                                file.shape_text(), count, of_what));
  std::vector<Index> types;
  types.reserve(count);
  for_each_value(file, [&](std::int64_t at, double value) {
    if (!is_index_below(value, limit))
      throw InputError({file.name()},
                       fmt::format("entry {} is {}; the types are whole numbers in [0, {})", at, value, limit));
    types.push_back(static_cast<Index>(value));
  });
  return types;
}

/// Reads an array of types. Unless they are declared, those that `known` lacks are added under their numbers.
std::vector<Index> read_numbered(const ArrayStore& store, const std::string& name, std::int64_t count,
                                 const char* of_what, bool are_declared, auto& known) {
  std::vector<Index> types = read_types(store.open(name), count, of_what, are_declared ? count_of(known) : kMaxTypes);
  for (const Index type : types) {
    while (count_of(known) <= type) known.push_back({std::to_string(known.size())});
  }
  return types;
}

void check_own_columns(const ArrayStore& store, const RawDataset& raw) {
  std::int64_t width = 0;
  for (const VertexType& type : raw.types.vertices) width += type.features + 1;
  if (raw.vertex_types.empty() || !raw.features || raw.features->width() != width)
    throw InputError({store.path()}, "its types do not fit its node_type and its features; import the dataset again");
}

}  // namespace

void read_type_arrays(const ArrayStore& store, RawDataset& raw) {
  GraphTypes& types = raw.types;
  if (raw.imported) types = raw.imported->types;
  if (store.has("node_type"))
    raw.vertex_types =
        read_numbered(store, "node_type", raw.ids.size(), "vertices", types.are_declared, types.vertices);

  const auto add_relations = [&](EdgeList& edges, const std::string& ends, const std::string& name) {
    if (!store.has(name)) return;
    edges = with_relations(std::move(edges), read_numbered(store, name, store.open(ends).size() / 2, "edges",
                                                           types.are_declared, types.relations));
  };
  add_relations(raw.edges, "edge_index", "edge_type");
  for (const Split split : kSplits) {
    for (const auto& [list, name] :
         {std::pair(&raw.links.positives.at(split), std::string(kEdgesNames.at(split))),
          std::pair(&raw.links.negatives.at(split), std::string(kNegativesNames.at(split)))}) {
      if (*list && raw.edges.is_typed) add_relations(**list, name, name + "_type");
    }
  }

  if (!types.have_own_columns) return;
  check_own_columns(store, raw);
  if (store.has("ids")) return;
  raw.ids = {};
  std::vector<Index> counts(types.vertices.size());
  for (const Index type : raw.vertex_types) raw.ids.add(types.prefix_of(type) + std::to_string(counts[type]++));
}

}  // namespace graft
