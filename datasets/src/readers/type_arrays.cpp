#include <spdlog/fmt/fmt.h>

#include "datasets/src/readers/readers.hpp"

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

/// Reads an array of types. Unless an import has named them, those that `known` lacks are added under their numbers.
std::vector<Index> read_numbered(const ArrayStore& store, const std::string& name, std::int64_t count,
                                 const char* of_what, bool are_named, auto& known) {
  std::vector<Index> types = read_types(store.open(name), count, of_what, are_named ? count_of(known) : kMaxTypes);
  for (const Index type : types) {
    while (count_of(known) <= type) known.push_back({std::to_string(known.size())});
  }
  return types;
}

void check_own_columns(const ArrayStore& store, Tables& tables) {
  const std::int64_t width = tables.types.first_columns().back();
  if (tables.vertex_types.empty() || !std::ranges::is_sorted(tables.vertex_types) ||
      !tables.vertex_table().features.values || tables.vertex_table().features.values->width() != width)
    throw InputError({store.path()}, "its types do not fit its node_type and its features; import the dataset again");
}

}  // namespace

void read_type_arrays(const ArrayStore& store, Tables& tables) {
  GraphTypes& types = tables.types;
  if (tables.origin.imported) types = tables.origin.imported->types;
  const bool are_named = !types.vertices.empty() || !types.relations.empty();
  if (store.has("node_type"))
    tables.vertex_types =
        read_numbered(store, "node_type", tables.vertex_table().ids.size(), "vertices", are_named, types.vertices);

  const auto add_relations = [&](EdgeList& edges, const std::string& ends, const std::string& name) {
    if (!store.has(name)) return;
    edges = with_relations(
        std::move(edges), read_numbered(store, name, store.open(ends).size() / 2, "edges", are_named, types.relations));
  };
  add_relations(tables.edge_table().edges, "edge_index", "edge_type");
  for (const Split split : kSplits) {
    for (const auto& [list, name] :
         {std::pair(&tables.edge_table().links.positives.at(split), std::string(kEdgesNames.at(split))),
          std::pair(&tables.edge_table().links.negatives.at(split), std::string(kNegativesNames.at(split)))}) {
      if (*list && tables.edge_table().edges.is_typed) add_relations(**list, name, name + "_type");
    }
  }

  if (!types.have_own_columns) return;
  check_own_columns(store, tables);
  if (store.has("ids")) return;
  tables.vertex_table().ids = {};
  std::vector<Index> counts(types.vertices.size());
  for (const Index type : tables.vertex_types)
    tables.vertex_table().ids.add(types.prefix_of(type) + std::to_string(counts[type]++));
}

}  // namespace graft
