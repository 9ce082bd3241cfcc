#include <spdlog/spdlog.h>
#include <numeric>
#include <ranges>
#include "core/src/util/text.hpp"
#include "datasets/src/encode/subjects/labelled_pairs.hpp"
#include "datasets/src/readers/edges/edge_columns.hpp"
#include "datasets/src/readers/edges/pair_tables.hpp"
#include "datasets/src/table/time_column.hpp"
#include "datasets/src/table/time_search.hpp"
#include "datasets/src/tools/tools.hpp"

namespace graft {
namespace {

constexpr const char* kExpectedVertex =
    "expected the id of a vertex; remove the row, or set dataset.drop_unknown=true to skip such";

VertexIds ids_of(const Dataset& dataset) {
  VertexIds ids(dataset.ids.empty() ? static_cast<Index>(dataset.info.vertices) : 0);
  for (const std::string& id : dataset.ids) ids.add(id);
  return ids;
}

/// Finds vertices by the keys that the user knows them by, which lack their type or their side.
class KeyFinder {
 public:
  explicit KeyFinder(const Dataset& dataset) : ids_(ids_of(dataset)), types_(&dataset.info.schema.types) {
    for (Index type = 0; types_->have_own_columns && type < count_of(types_->vertices); ++type)
      prefixes_.push_back(types_->prefix_of(type));
    if (prefixes_.empty() && ids_.name(0).starts_with(kSidePrefixes[0])) prefixes_.emplace_back(kSidePrefixes[0]);
  }

  /// Without a `type`, a key that several types have is that of the labelled one, if there is one.
  std::vector<Index> operator()(const std::string& key, const std::string& type) const {
    const std::string preferred =
        types_->have_own_columns && !type.empty() ? type + ":" : types_->prefix_of(types_->labelled);
    if (const std::optional<Index> vertex = ids_.find(preferred + key)) return {*vertex};
    if (types_->have_own_columns && !type.empty()) return {};
    if (const std::optional<Index> vertex = ids_.find(key)) return {*vertex};
    std::vector<Index> found;
    for (const std::string& prefix : prefixes_) {
      if (const std::optional<Index> vertex = ids_.find(prefix + key)) found.push_back(*vertex);
    }
    return found;
  }

 private:
  VertexIds ids_;
  const GraphTypes* types_;
  std::vector<std::string> prefixes_;
};

/// The names that a column of ids may have, each with the type that it tells, if any.
std::vector<std::pair<std::string, std::string>> names_of_ids(const DatasetOptions& options, const GraphTypes& types) {
  std::vector<std::pair<std::string, std::string>> names{{"id", ""}, {"vertex", ""}, {"node", ""}, {"source", ""}};
  if (!options.columns.id.empty()) names.emplace_back(options.columns.id, "");
  for (const VertexType& type : types.vertices) names.emplace_back(type.name, type.name);
  for (const auto& [type, table] : options.vertices) {
    if (table.id.size() == 1) names.emplace_back(table.id.front(), type);
  }
  if (const RelationEnd& end = options.labels.vertex;
      end.columns.size() == 1 || (end.columns.empty() && !end.type.empty()))
    names.insert(names.begin() + 1, {end.columns.empty() ? end.type : end.columns.front(), end.type});
  return names;
}

/// The names that a column of times may have.
std::vector<std::string> names_of_times(const DatasetOptions& options) {
  std::vector<std::string> names{options.labels.time.column, options.columns.time};
  for (const auto& [name, type] : options.vertices) {
    if (!type.label.empty()) names.push_back(type.time.column);
  }
  names.insert(names.end(), {"time", "date", "timestamp"});
  std::erase_if(names, [](const std::string& name) { return name.empty() || name == "none"; });
  return names;
}

/// That of a table of asked rows, besides the `ends`. None if it has none, or the weights know no time.
std::optional<TimeColumn> find_asked_times(const Table& table, std::vector<std::size_t> ends,
                                           const DatasetOptions& options, const Dataset& dataset) {
  if (!dataset.info.schema.times.is_dated) return {};
  std::optional<std::size_t> column = table.find(names_of_times(options));
  std::vector<std::size_t> others;
  std::ranges::copy_if(std::views::iota(std::size_t{0}, table.width()), std::back_inserter(others),
                       [&](std::size_t one) { return std::ranges::count(ends, one) == 0; });
  const std::vector<std::size_t> likely = time_like_columns(table, others, RowKind::events);
  if (!column && likely.size() > 1)
    throw InputError({table.path()}, "several columns may be the time; call that one time");
  if (!column && !likely.empty()) column = likely.front();
  if (!column && table.header().empty() && others.size() == 1) column = others.front();
  return column ? std::optional(TimeColumn(table, *column, "remove the column to predict from all rows"))
                : std::nullopt;
}

std::vector<double> finish_asked_times(TimeColumn& column, const Table& table, const Dataset& dataset) {
  TimeForms forms;
  std::vector<double> times = column.finish(table, forms);
  if (const bool has_dates = dataset.info.schema.times.are_dates; !times.empty() && forms.are_dates() != has_dates)
    throw InputError({table.path()}, fmt::format("the dataset's times are {0}; write {1} as {0} too",
                                                 has_dates ? "dates" : "numbers", table.column_text(column.column())));
  return times;
}

Table::Format asked_format(const DatasetOptions& options, std::vector<std::string> names) {
  std::ranges::copy(names_of_times(options), std::back_inserter(names));
  return Table::format_for(Headers::nodes, {.text = {.dates = options.text.dates}}, std::move(names));
}

/// The two ends of labelled pairs, as the labels of the training name them.
std::array<RelationEnd, 2> ends_of_labels(const DatasetOptions& options, const Dataset& dataset) {
  if (options.labels.are_of_pairs()) return {options.labels.source, options.labels.target};
  const GraphTypes& types = dataset.info.schema.types;
  if (!types.have_own_columns) return {RelationEnd{"", {options.columns.source}}, {"", {options.columns.target}}};
  std::array<RelationEnd, 2> ends{RelationEnd{types.vertices[types.relations.front().source].name},
                                  {types.vertices[types.relations.front().target].name}};
  if (const Subjects& known = dataset.subjects; known.size() > 0)
    ends = {RelationEnd{types.vertices[dataset.vertex_types[known.vertices.front()]].name},
            {types.vertices[dataset.vertex_types[known.targets.front()]].name}};
  for (const auto& [name, relation] : options.relations) {
    if (relation.source.type == ends[0].type && relation.target.type == ends[1].type)
      return {relation.source, relation.target};
  }
  return ends;
}

Subjects read_asked_labelled_pairs(const std::filesystem::path& path, const DatasetOptions& options,
                                   const Dataset& dataset) {
  const std::array<RelationEnd, 2> ends = ends_of_labels(options, dataset);
  const auto names_of_end = [&](std::size_t side) {
    std::vector<std::string> names = ends.at(side).columns;
    names.insert(names.end(), {ends.at(side).type, side == 0 ? "source" : "target"});
    std::erase(names, "");
    return names;
  };
  std::vector<std::string> known = names_of_end(0);
  std::ranges::copy(names_of_end(1), std::back_inserter(known));
  Table table(path, asked_format(options, known));
  if (table.header_is_undecided() && table.first_row_reads_as_header()) table.take_header();
  const std::optional<std::size_t> source = table.find(names_of_end(0));
  const std::optional<std::size_t> target = table.find(names_of_end(1));
  const EdgeColumns found = source && target ? EdgeColumns{*source, *target}
                                             : (table.sample().empty() ? EdgeColumns() : find_edge_columns(table, {}));
  std::optional<TimeColumn> times = find_asked_times(table, {found.source, found.target}, options, dataset);

  const VertexIds ids = ids_of(dataset);
  const auto read_end = [&](std::size_t side, std::size_t column) {
    const bool has_sides = ids.name(0).starts_with(kSidePrefixes[0]);
    const std::string prefix = dataset.info.schema.types.have_own_columns
                                   ? ends.at(side).type + ":"
                                   : std::string(has_sides ? kSidePrefixes.at(side) : "");
    const std::optional<Index> vertex = ids.find(prefix + table.id(column));
    if (!vertex && !options.drop_unknown) table.reject(column, kExpectedVertex);
    return vertex;
  };
  Subjects asked;
  while (table.next()) {
    const std::optional<Index> first = read_end(0, found.source);
    const std::optional<Index> second = read_end(1, found.target);
    if (!first || !second) continue;
    asked.vertices.push_back(*first);
    asked.targets.push_back(*second);
    if (times) times->add_row(table);
  }
  if (asked.size() == 0) throw InputError({path}, "it names no pair; list some, or leave predict.pairs out");
  if (times) asked.times = finish_asked_times(*times, table, dataset);
  return asked;
}

/// Where no table of labels is at hand: those of the type that the weights predict.
Subjects all_labelled_vertices(const DataSchema& trained, const Dataset& dataset) {
  Subjects all;
  for (Index vertex = 0; vertex < dataset.info.vertices; ++vertex) {
    if (trained.types.labelled == kAnyType || dataset.vertex_types[vertex] == trained.types.labelled)
      all.vertices.push_back(vertex);
  }
  return all;
}

}  // namespace

Subjects read_asked_vertices(const std::filesystem::path& path, const DatasetOptions& options, const Dataset& dataset) {
  const KeyFinder find(dataset);
  auto names = names_of_ids(options, dataset.info.schema.types);
  std::vector<std::string> known{"type"};
  for (const auto& [name, type] : names) known.push_back(name);
  Table table(path, asked_format(options, known));
  if (table.header_is_undecided()) {
    const std::string& first = table.sample().front().cells.front();
    if (find(first, "").empty() &&
        (table.first_row_reads_as_header() || std::ranges::count(known, lower_case(first), lower_case) > 0))
      table.take_header();
  }

  std::erase_if(names, [&](const auto& name) { return !table.find(std::array{name.first}); });
  const bool may_have_times = dataset.info.schema.times.is_dated && table.header().empty();
  if (names.empty() && table.width() > (may_have_times ? 2 : 1))
    throw InputError({path}, "it has several columns; call that of the vertices id, in a header");
  const std::size_t id_column = names.empty() ? 0 : table.find(std::array{names.front().first}).value_or(0);
  const std::optional<std::size_t> type_column = table.find(std::array<std::string, 1>{"type"});
  const std::string type_of_all = names.empty() ? "" : names.front().second;

  std::optional<TimeColumn> times = find_asked_times(table, {id_column}, options, dataset);
  Subjects asked;
  while (table.next()) {
    const std::vector<Index> found = find(table.id(id_column), type_column ? table.cell(*type_column) : type_of_all);
    if (found.size() > 1) table.reject(id_column, "several types have this id; add a column called type");
    if (found.empty() && !options.drop_unknown) table.reject(id_column, kExpectedVertex);
    if (found.empty()) continue;
    asked.vertices.push_back(found.front());
    if (times) times->add_row(table);
  }
  if (times) asked.times = finish_asked_times(*times, table, dataset);
  if (asked.size() == 0)
    throw InputError({path}, "it names no vertex; list some ids, or leave predict.vertices out to score all");
  return asked;
}

void ask_for_subjects(const PredictOptions& predict, const DatasetOptions& options, const DataSchema& trained,
                      Dataset& dataset) {
  DatasetInfo& info = dataset.info;
  PredictionContext& context = dataset.prediction_context;
  const bool of_pairs = info.schema.labels_pairs;
  const std::filesystem::path& table = of_pairs ? predict.pairs : predict.vertices;
  if (!(of_pairs ? predict.vertices : predict.pairs).empty() || predict.top_k > 0 ||
      (of_pairs && table.empty() && dataset.subjects.size() == 0))
    throw InputError(
        fmt::format("these weights predict labels of {0}; list those in predict.{0}, and set no other of "
                    "predict.vertices, predict.pairs and predict.top_k",
                    of_pairs ? "pairs" : "vertices"));

  Subjects& subjects = dataset.subjects;
  if (!table.empty() || subjects.size() == 0) {
    subjects = table.empty() ? all_labelled_vertices(trained, dataset)
                             : (of_pairs ? read_asked_labelled_pairs : read_asked_vertices)(table, options, dataset);
    context.labels.clear();
    context.splits.clear();
  }
  if (info.schema.times.is_dated && subjects.times.empty()) {
    for (const Index vertex : subjects.vertices) {
      const double own = dataset.vertex_times[vertex];
      subjects.times.push_back(info.schema.times.labels_have_vertex_times && std::isfinite(own) ? own
                                                                                                : info.moments.latest);
    }
    if (!info.schema.times.labels_have_vertex_times) {
      info.schema.times.step = 0;
      spdlog::info("no times are given, so the predictions are for that of the latest row, {}",
                   time_text(info.moments.latest, info.schema.times.are_dates));
    }
  }

  dataset.splits.assign(subjects.size(), 0);
  context.subjects = subjects;
  if (!table.empty()) context.vertices = subjects.vertices;
  info.labels_are_on_edges = has_labels_on_edges(dataset);
}

std::vector<Pair> read_asked_pairs(const std::filesystem::path& path, const DatasetOptions& options,
                                   const Dataset& dataset) {
  VertexIds ids = ids_of(dataset);
  EdgeList list = read_pairs(path, {options}, ids, dataset.links.are_typed ? dataset.info.schema.types : GraphTypes());
  if (options.drop_unknown) list = without_unknown(std::move(list));

  std::vector<Pair> pairs;
  list.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice) pairs.push_back({edge.source, edge.target, edge.relation});
  });
  return pairs;
}

}  // namespace graft
