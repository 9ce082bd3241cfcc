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
  std::int64_t rows = 0;
  const auto extend = [&](auto& all, const auto& own, auto filler) {
    if (own.empty() && all.empty()) return;
    all.resize(rows, filler);
    all.insert(all.end(), own.begin(), own.end());
  };
  constexpr double kStart = -std::numeric_limits<double>::infinity();
  for (RawRelation& one : relations) {
    extend(raw.links.times, one.links.times, kStart);
    extend(raw.links.splits, one.links.splits, bit_of(kTrain));
    const auto place = [source = firsts[one.relation.source], target = firsts[one.relation.target],
                        row = static_cast<Index>(rows), relation = count_of(lists)](Edge& edge) {
      edge = {edge.source + source, edge.target + target, 1, edge.row + row, false, relation};
    };
    std::int64_t own_rows = std::max(std::ssize(one.links.times), std::ssize(one.links.splits));
    one.edges.scan([&](std::span<Edge> slice) {
      if (!slice.empty()) own_rows = std::max<std::int64_t>(own_rows, slice.back().row + 1);
    });
    rows += own_rows;
    if (rows > kMaxVertices)
      throw InputError(where, fmt::format("its relations have over {} rows, which is the limit", kMaxVertices));
    lists.push_back(changed(std::move(one.edges), place));
    raw.types.relations.push_back(std::move(one.relation));
  }
  extend(raw.links.times, std::vector<double>(), kStart);
  extend(raw.links.splits, std::vector<SplitBits>(), bit_of(kTrain));

  const auto scan = [all = std::move(lists)](const EdgeSink& sink) {
    for (const EdgeList& list : all) list.scan(sink);
  };
  raw.edges = {.name = where.file.string(), .scan = scan, .is_typed = true};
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
  const auto adopt = [&](EdgeList& list) {
    if (list.is_typed)
      list = changed(std::move(list), [numbers](Edge& edge) { edge.relation = numbers[edge.relation]; });
  };
  adopt(raw.edges);
  for (auto* lists : {&raw.links.positives, &raw.links.negatives}) {
    for (std::optional<EdgeList>& list : *lists) {
      if (list) adopt(*list);
    }
  }
}

}  // namespace graft
