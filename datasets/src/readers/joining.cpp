#include "datasets/src/readers/joining.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>
#include <map>

#include "core/src/util/text.hpp"

namespace graft {
namespace {

/// All other vertices have no label, and are in no split.
void place_labels(LabelTable table, Index first, JoinedTables& tables) {
  const auto spread = [&](auto& values, std::int64_t width, auto filler) {
    if (values.empty()) return;
    values.insert(values.begin(), first * width, filler);
    values.resize(tables.ids.size() * width, filler);
  };
  spread(table.labels.values, table.labels.width, NAN);
  spread(table.labels.lines, 1, std::int64_t{0});
  spread(table.splits, 1, SplitBits{0});
  tables.labels = std::move(table.labels);
  tables.splits = std::move(table.splits);
}

/// The rows of all relations follow each other. One without times or splits is all there from the start.
void join_edges(std::vector<RelationTable> relations, std::span<const Index> firsts, const Location& where,
                JoinedTables& tables) {
  std::vector<EdgeList> lists;
  std::map<std::optional<EdgeList>*, std::vector<EdgeList>> parts_of;  // the lists of pairs
  std::int64_t rows = 0;
  const auto extend = [&](auto& all, const auto& own, auto filler) {
    if (own.empty() && all.empty()) return;
    all.resize(rows, filler);
    all.insert(all.end(), own.begin(), own.end());
  };
  constexpr double kStart = RawLinks::kUndated;
  for (RelationTable& one : relations) {
    extend(tables.links.times, one.links.times, kStart);
    extend(tables.links.splits, one.links.splits, bit_of(kTrain));
    const auto place = [source = firsts[one.relation.source], target = firsts[one.relation.target],
                        row = static_cast<Index>(rows), relation = count_of(lists)](Edge& edge) {
      edge = {edge.source + source, edge.target + target, 1, edge.row + row, false, relation};
    };
    std::int64_t own_rows = std::max(std::ssize(one.links.times), std::ssize(one.links.splits));
    const auto count_rows = [&](std::span<Edge> slice) {
      if (!slice.empty()) own_rows = std::max<std::int64_t>(own_rows, slice.back().row + 1);
    };
    one.edges.scan(count_rows);
    if (one.links.non_edges) one.links.non_edges->scan(count_rows);
    const auto add_pairs = [&](std::optional<EdgeList>& own, std::optional<EdgeList>& all) {
      if (own) parts_of[&all].push_back(changed(std::move(*own), place));
    };
    add_pairs(one.links.non_edges, tables.links.non_edges);
    for (const Split split : kSplits) {
      add_pairs(one.links.positives.at(split), tables.links.positives.at(split));
      add_pairs(one.links.negatives.at(split), tables.links.negatives.at(split));
    }
    std::ranges::copy(one.links.found_times, std::back_inserter(tables.links.found_times));
    tables.links.has_named_times = tables.links.has_named_times || one.links.has_named_times;
    rows += own_rows;
    if (rows > kMaxVertices)
      throw InputError(where, fmt::format("its relations have over {} rows, which is the limit", kMaxVertices));
    lists.push_back(changed(std::move(one.edges), place));
    tables.types.relations.push_back(std::move(one.relation));
  }
  extend(tables.links.times, std::vector<double>(), kStart);
  extend(tables.links.splits, std::vector<SplitBits>(), bit_of(kTrain));

  const auto joined = [&](std::vector<EdgeList> parts) {
    const auto scan = [all = std::move(parts)](const EdgeSink& sink) {
      for (const EdgeList& list : all) list.scan(sink);
    };
    return EdgeList{.name = where.file.string(), .scan = scan, .is_typed = true};
  };
  tables.edges = joined(std::move(lists));
  for (auto& [all, parts] : parts_of) *all = joined(std::move(parts));
}

JoinedTables of_plain_graph(Tables tables) {
  VertexTable& vertices = tables.vertex_table();
  RelationTable& relation = tables.edge_table();
  return {.origin = std::move(tables.origin),
          .types = std::move(tables.types),
          .ids = std::move(vertices.ids),
          .ids_are_positions = vertices.ids_are_positions,
          .vertex_types = std::move(tables.vertex_types),
          .features = {std::move(vertices.features)},
          .edges = std::move(relation.edges),
          .edge_features = std::move(relation.features),
          .links = std::move(relation.links),
          .labels = std::move(tables.labels.labels),
          .splits = std::move(tables.labels.splits)};
}

}  // namespace

JoinedTables join(Tables tables, const Location& where) {
  if (tables.is_plain()) return of_plain_graph(std::move(tables));
  JoinedTables joined{.origin = std::move(tables.origin), .types = {.have_own_columns = true}};
  std::vector<Index> firsts;
  for (Index type = 0; VertexTable& table : tables.vertices) {
    firsts.push_back(joined.ids.size());
    joined.types.vertices.push_back({table.type});
    const std::string prefix = joined.types.prefix_of(type);
    for (Index vertex = 0; vertex < table.ids.size(); ++vertex) joined.ids.add(prefix + table.ids.name(vertex));
    joined.vertex_types.resize(joined.ids.size(), type++);
    joined.ids_are_positions = joined.ids_are_positions || table.ids_are_positions;
    joined.features.push_back(std::move(table.features));
  }

  if (tables.labels.labels.width > 0) joined.types.labelled = tables.labels.type;
  const Index first_labelled = firsts.empty() ? 0 : firsts[tables.labels.type];
  place_labels(std::move(tables.labels), first_labelled, joined);
  join_edges(std::move(tables.relations), firsts, where, joined);
  return joined;
}

void adopt_relations(const ReadRequest& request, JoinedTables& tables) {
  const GraphTypes& trained = request.trained.types;
  GraphTypes& types = tables.types;
  const Location where{dataset_path(request.options)};
  if (trained.have_own_columns &&
      (!types.have_own_columns || names_among(types.vertices) != names_among(trained.vertices)))
    throw InputError(where, fmt::format("its types of vertices are not those of the weights ({}); give it the same",
                                        quote_some(names_among(trained.vertices))));
  if (trained.relations.empty()) return;
  if (types.relations.empty())
    throw InputError(where, "its edges have no relations, and the weights were trained with some; give it the same");

  std::vector<Relation> known = trained.relations;
  if (!types.has_reverses) known.resize(trained.forward_count());
  std::map<std::string, Index> by_name;
  for (Index number = 0; const Relation& relation : known) by_name[relation.name] = number++;
  std::vector<Index> numbers;
  for (const Relation& relation : types.relations) {
    if (!by_name.contains(relation.name))
      throw InputError(where, fmt::format("it has the relation {}, and the weights know only {}; leave its edges out",
                                          quote(relation.name), quote_some(names_among(known))));
    numbers.push_back(by_name.at(relation.name));
  }

  types.relations = std::move(known);
  for (EdgeList* list : tables.edge_lists()) {
    if (list->is_typed)
      *list = changed(std::move(*list), [numbers](Edge& edge) { edge.relation = numbers[edge.relation]; });
  }
}

}  // namespace graft
