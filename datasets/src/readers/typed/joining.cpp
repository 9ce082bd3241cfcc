#include <spdlog/fmt/fmt.h>

#include <cmath>

#include "core/src/util/text.hpp"
#include "datasets/src/readers/typed/typed_readers.hpp"

namespace graft {
namespace {

/// All other vertices have no label, and are in no split.
void place_labels(RawVertexType& type, Index first, RawDataset& raw) {
  const auto spread = [&](auto& values, std::int64_t width, auto filler) {
    if (values.empty()) return;
    values.insert(values.begin(), first * width, filler);
    values.resize(raw.ids.size() * width, filler);
  };
  spread(type.labels.values, type.labels.width, NAN);
  spread(type.labels.lines, 1, std::int64_t{0});
  spread(type.splits, 1, SplitBits{0});
  raw.labels = std::move(type.labels);
  raw.splits = std::move(type.splits);
}

/// The rows of all relations follow each other. One without times or splits is all there from the start.
void join_edges(std::vector<RawRelation> relations, std::span<const Index> firsts, const Location& where,
                RawDataset& raw) {
  std::vector<EdgeList> lists;
  std::vector<EdgeList> non_edges;
  std::int64_t rows = 0;
  const auto extend = [&](auto& all, const auto& own, auto filler) {
    if (own.empty() && all.empty()) return;
    all.resize(rows, filler);
    all.insert(all.end(), own.begin(), own.end());
  };
  constexpr double kStart = RawLinks::kUndated;
  for (RawRelation& one : relations) {
    extend(raw.links.times, one.links.times, kStart);
    extend(raw.links.splits, one.links.splits, bit_of(kTrain));
    const auto place = [source = firsts[one.relation.source], target = firsts[one.relation.target],
                        row = static_cast<Index>(rows), relation = count_of(lists)](Edge& edge) {
      edge = {edge.source + source, edge.target + target, 1, edge.row + row, false, relation};
    };
    std::int64_t own_rows = std::max(std::ssize(one.links.times), std::ssize(one.links.splits));
    const auto count_rows = [&](std::span<Edge> slice) {
      if (!slice.empty()) own_rows = std::max<std::int64_t>(own_rows, slice.back().row + 1);
    };
    one.edges.scan(count_rows);
    if (one.links.non_edges) {
      one.links.non_edges->scan(count_rows);
      non_edges.push_back(changed(std::move(*one.links.non_edges), place));
    }
    std::ranges::copy(one.links.found_times, std::back_inserter(raw.links.found_times));
    raw.links.has_named_times = raw.links.has_named_times || one.links.has_named_times;
    rows += own_rows;
    if (rows > kMaxVertices)
      throw InputError(where, fmt::format("its relations have over {} rows, which is the limit", kMaxVertices));
    lists.push_back(changed(std::move(one.edges), place));
    raw.types.relations.push_back(std::move(one.relation));
  }
  extend(raw.links.times, std::vector<double>(), kStart);
  extend(raw.links.splits, std::vector<SplitBits>(), bit_of(kTrain));

  const auto joined = [&](std::vector<EdgeList> parts) {
    const auto scan = [all = std::move(parts)](const EdgeSink& sink) {
      for (const EdgeList& list : all) list.scan(sink);
    };
    return EdgeList{.name = where.file.string(), .scan = scan, .is_typed = true};
  };
  raw.edges = joined(std::move(lists));
  if (!non_edges.empty()) raw.links.non_edges = joined(std::move(non_edges));
}

}  // namespace

RawDataset join_types(std::vector<RawVertexType> types, std::vector<RawRelation> relations, const Location& where) {
  RawDataset raw{.types = {.are_declared = true, .have_own_columns = true}};
  std::vector<Index> firsts;
  for (Index number = 0; RawVertexType& type : types) {
    firsts.push_back(raw.ids.size());
    for (Index vertex = 0; vertex < type.ids.size(); ++vertex) raw.ids.add(type.name + ":" + type.ids.name(vertex));
    raw.vertex_types.resize(raw.ids.size(), number++);
    raw.types.vertices.push_back({type.name});
    raw.ids_are_positions = raw.ids_are_positions || type.ids_are_positions;
    std::ranges::move(type.header, std::back_inserter(raw.column_names));
    raw.columns_of_types.push_back(std::move(type.columns));
  }

  for (Index number = 0; number < count_of(types); ++number) {
    if (types[number].labels.width == 0) continue;
    if (const Index other = std::exchange(raw.types.labelled, number); other != kAnyType)
      throw InputError(where,
                       fmt::format("both {} and {} have labels, and a job predicts one type's; give one type a label",
                                   quote(types[other].name), quote(types[number].name)));
    place_labels(types[number], firsts[number], raw);
  }
  join_edges(std::move(relations), firsts, where, raw);
  return raw;
}

void adopt_relations(const ReadRequest& request, RawDataset& raw) {
  const GraphTypes& trained = request.trained.types;
  GraphTypes& types = raw.types;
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
  for (EdgeList* list : raw.edge_lists()) {
    if (list->is_typed)
      *list = changed(std::move(*list), [numbers](Edge& edge) { edge.relation = numbers[edge.relation]; });
  }
}

}  // namespace graft
