#include "datasets/src/readers/joining.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>
#include <map>
#include <numeric>

#include "core/src/graph/marks.hpp"
#include "core/src/util/text.hpp"

namespace graft {
namespace {

/// Of labels without times or pairs, each vertex has one row. All others have no label, and are in no split.
void spread_over_vertices(JoinedTables& tables) {
  const std::vector<Index> vertices = std::exchange(tables.subjects, {}).vertices;
  RawLabels& labels = tables.labels;
  std::vector<bool> is_listed(tables.ids.size());
  for (Index row = 0; const Index vertex : vertices) {
    if (is_listed[vertex])
      throw InputError(labels.place_of(row),
                       fmt::format("{} has a row of labels already; keep one, or give each its time in a column that "
                                   "dataset.labels.time names",
                                   quote(tables.ids.name(vertex))));
    is_listed[vertex] = true;
    ++row;
  }

  const auto spread = [&](auto& values, std::int64_t width, auto filler) {
    if (values.empty()) return;
    const auto by_row = std::exchange(values, std::vector(tables.ids.size() * width, filler));
    for (std::size_t row = 0; row < vertices.size(); ++row)
      std::copy_n(by_row.begin() + (row * width), width, values.begin() + (vertices[row] * width));
  };
  spread(labels.values, labels.width, NAN);
  spread(labels.lines, 1, std::int64_t{0});
  spread(tables.splits, 1, SplitBits{0});
}

/// An undated row without a label is asked about at the latest time.
void take_times_of_vertices(JoinedTables& tables) {
  std::vector<double>& times = tables.subjects.times = pick(tables.vertex_times, tables.subjects.vertices);
  const double latest = times.empty() ? kUndated : std::ranges::max(times);
  for (std::int64_t first = 0; double& time : times) {
    const auto labels = std::span(tables.labels.values).subspan(first, tables.labels.width);
    if (time == kUndated && std::ranges::all_of(labels, [](float label) { return std::isnan(label); })) time = latest;
    first += tables.labels.width;
  }
}

/// Labels in a column of a dated table have the times of its rows. `firsts` has each table's first vertex, and the end.
void place_labels(LabelTable table, std::span<const Index> firsts, JoinedTables& tables) {
  tables.labels = std::move(table.labels);
  tables.splits = std::move(table.splits);
  Subjects& subjects = tables.subjects = std::move(table.subjects);
  const bool is_column = subjects.size() == 0;
  if (is_column && (tables.labels.width == 0 || (firsts.size() == 2 && !tables.origin.is_dated))) return;
  if (is_column) {
    subjects.vertices.resize(firsts[table.type + 1] - firsts[table.type]);
    std::iota(subjects.vertices.begin(), subjects.vertices.end(), 0);
  }
  for (Index& vertex : subjects.vertices) vertex += firsts[table.type];
  for (Index& vertex : subjects.targets) vertex += firsts[table.target_type];

  if (is_column && tables.origin.is_dated) take_times_of_vertices(tables);
  if (tables.origin.is_dated && (subjects.times.empty() || std::ranges::count(subjects.times, kUndated) > 0))
    throw InputError(
        tables.labels.place_of(std::ranges::find(subjects.times, kUndated) - subjects.times.begin()),
        "a row of labels has no time, so it cannot be told which rows came before it; give each of them a time");
  if (subjects.times.empty() && subjects.targets.empty()) spread_over_vertices(tables);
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
  for (RelationTable& one : relations) {
    extend(tables.links.times, one.links.times, kUndated);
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
  extend(tables.links.times, std::vector<double>(), kUndated);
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
  JoinedTables joined{.origin = std::move(tables.origin),
                      .types = std::move(tables.types),
                      .ids = std::move(vertices.ids),
                      .ids_are_positions = vertices.ids_are_positions,
                      .vertex_types = std::move(tables.vertex_types),
                      .features = {std::move(vertices.features)},
                      .are_open = {vertices.is_open},
                      .vertex_times = std::move(vertices.times),
                      .edges = std::move(relation.edges),
                      .edge_features = std::move(relation.features),
                      .links = std::move(relation.links)};
  place_labels(std::move(tables.labels), std::array{0, joined.ids.size()}, joined);
  return joined;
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
    joined.are_open.push_back(table.is_open);
    if (table.times.empty()) continue;
    joined.vertex_times.resize(firsts.back(), kUndated);
    std::ranges::copy(table.times, std::back_inserter(joined.vertex_times));
  }
  firsts.push_back(joined.ids.size());
  if (!joined.vertex_times.empty()) joined.vertex_times.resize(firsts.back(), kUndated);

  if (tables.labels.labels.width > 0) joined.types.labelled = tables.labels.type;
  place_labels(std::move(tables.labels), firsts, joined);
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
