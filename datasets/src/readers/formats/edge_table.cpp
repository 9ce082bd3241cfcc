#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/src/config/override_text.hpp"
#include "core/src/io/file_kind.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/readers/edges/adjacency_lists.hpp"
#include "datasets/src/readers/edges/edge_columns.hpp"
#include "datasets/src/readers/edges/id_sets.hpp"
#include "datasets/src/readers/edges/link_columns.hpp"
#include "datasets/src/readers/edges/pair_tables.hpp"
#include "datasets/src/readers/encoded_columns.hpp"
#include "datasets/src/readers/labels/edge_labels.hpp"
#include "datasets/src/readers/readers.hpp"
#include "datasets/src/readers/relation_names.hpp"
#include "datasets/src/readers/unused_input.hpp"

namespace graft {
namespace {

/// For a header without the usual names. With known vertices, it is a first row of words that are no ids.
void decide_header(Table& table, const VertexIds& ids) {
  const auto& rows = table.sample();
  if (ids.size() > 0) {
    if (std::ranges::any_of(rows.front().cells,
                            [&](const std::string& cell) { return ids.find(cell) || parse_cell(cell); }))
      return;
    const std::vector<std::string>& cells = rows.front().cells;
    if (!names_two_ends(cells) && !table.first_row_reads_as_header() && cells.size() > 1) {
      spdlog::warn(
          "{}:{}: {} is taken for a header, since it names no vertex; naming the ends silences this, as in {} {}",
          table.path().string(), rows.front().line, quote_some(cells),
          override_text("dataset.columns.source", {cells[0]}), override_text("dataset.columns.target", {cells[1]}));
    }
    table.take_header();
    return;
  }

  constexpr std::ptrdiff_t kMostLinesAbove = 5;
  const auto has_numbers = [](const Table::Row& row) {
    return row.cells.size() > 1 && parse_cell(row.cells[0]) && parse_cell(row.cells[1]);
  };
  const auto first_edge = std::ranges::find_if(rows, has_numbers);
  if (const auto above = first_edge - rows.begin(); above > 1 && above <= kMostLinesAbove && first_edge != rows.end() &&
                                                    std::all_of(first_edge, rows.end(), has_numbers)) {
    throw InputError(
        {table.path(), rows.front().line},
        fmt::format("the {} lines of words above the numbers may be a title and a header, or edges; start a title "
                    "with #, or set dataset.text.headers=none",
                    above));
  }
  if (table.first_row_reads_as_header() || names_user_and_item(rows.front().cells)) table.take_header();
}

Table open_edges(const std::filesystem::path& path, const DatasetOptions& options, const VertexIds& ids) {
  Table table(path, edge_format(options));
  if (table.header_is_undecided()) decide_header(table, ids);
  return table;
}

std::optional<std::string> konect_kind_of(const std::filesystem::path& path) {
  std::string line;
  TextFile(path).read_line(line);
  return konect_kind(line);
}

constexpr const char* kIdSetsRemedy =
    "If they are two, set dataset.bipartite=true (a table of vertices then lists them as source:ID and target:ID), "
    "and if not, dataset.bipartite=false";

void check_id_sets(const Table& table, const EdgeColumns& columns, const EndReader& ends, const ReadRequest& request) {
  const std::optional<std::string> shared =
      columns.id_sets == EdgeColumns::kOne ? std::nullopt : ends.id_on_both_sides();
  if (!shared) return;
  if (columns.id_sets == EdgeColumns::kTwo) {
    throw InputError({table.path()},
                     fmt::format("the file says that it has two sets of ids, and its source {0} and target "
                                 "{0} would be one vertex of the table. {1}",
                                 quote(*shared), kIdSetsRemedy));
  }
  if (!parse_integer(*shared) || request.has_trained_schema()) return;
  const std::string doubt =
      fmt::format("{} and {} may be ids of different kinds of things, and the id {} is in both. {}",
                  table.column_text(columns.source), table.column_text(columns.target), quote(*shared), kIdSetsRemedy);
  // Without a table of vertices there are no labels, and so no figures to get wrong.
  if (request.destination != ReadRequest::kDescription && !ends.adds_vertices())
    throw InputError({table.path()}, doubt);
  spdlog::warn("{}: {}", table.path().string(), doubt);
}

/// A number under dataset.encode is of a column of the vertices.
EncodeOptions by_name(EncodeOptions options) {
  std::erase_if(options.kinds, [](const auto& entry) { return parse_integer(entry.first).has_value(); });
  return options;
}

bool has_weights(const EdgeList& edges) {
  bool found = false;
  edges.scan([&](std::span<Edge> slice) {
    found = found || std::ranges::any_of(slice, [](const Edge& edge) { return edge.weight != 1; });
  });
  return found;
}

/// A file of edges, as far as the files of pairs beside it must follow.
struct FirstFile {
  RelationTable table;
  EndReader ends;
  bool keeps_an_edge = false;
  ColumnOptions columns;
};

/// The names by which the ends and the relation are found in every other file, and in later data.
ColumnOptions name_columns(const Table& table, const EdgeColumns& columns, const ReadRequest& request) {
  ColumnOptions named = request.options.columns;
  const bool has_names = !table.header().empty() && !parse_integer(table.column_key(columns.source)) &&
                         !parse_integer(table.column_key(columns.target));
  if (has_names && !columns.has_usual_ends && named.source.empty() && named.target.empty()) {
    request.log->choose({"dataset.columns.source", yaml_text(table.column_key(columns.source)),
                         "the edges' sources are in " + table.column_text(columns.source)});
    request.log->choose({"dataset.columns.target", yaml_text(table.column_key(columns.target)),
                         "their targets are in " + table.column_text(columns.target)});
  }
  if (columns.relation && named.relation.empty())
    request.log->choose({"dataset.columns.relation", has_names ? yaml_text(table.column_key(*columns.relation)) : "",
                         "the edges' relations are in " + table.column_text(*columns.relation)});
  if (columns.relation || (has_names && named.source.empty() && named.target.empty())) {
    named.source = table.column_key(columns.source);
    named.target = table.column_key(columns.target);
  }
  if (columns.relation) named.relation = table.column_key(*columns.relation);
  return named;
}

/// Takes them out of the `free` columns. Times are sought only where the split depends on them.
LinkColumns take_link_columns(const Table& table, const ReadRequest& request, bool has_split_files,
                              std::vector<std::size_t>& free) {
  const ColumnOptions given = columns_for(table, request.options);
  LinkColumns columns;
  const auto take = [&] { std::erase_if(free, [&](std::size_t column) { return columns.uses(column); }); };
  columns.find_named(table, "columns", given.split, given.time, request);
  if (given.split.empty()) columns.split = table.resolve("split");
  columns.find_label(table, free, request.options.columns);
  if (columns.label) request.log->use({"columns.label"});
  take();
  if (given.time.empty() && !columns.split && !has_split_files && request.required != Requires::features)
    columns.find_time(table, free, "columns", "the edges are split by the time in ");
  take();
  return columns;
}

/// For dated labels. It takes their column out of the `free` ones.
std::optional<RowTimes> take_times(const Table& table, const ReadRequest& request, Tables& tables,
                                   std::vector<std::size_t>& free) {
  const std::string key = "dataset.columns.time";
  TimeOptions time{request.options.columns.time};
  if (time.dates_rows() && !tables.vertex_table().times.empty() && !table.resolve(time.column)) time = {};
  seek_time(table, free, RowKind::events, key, *request.log, time);
  if (!time.dates_rows()) return {};
  request.log->use({"columns.time"});
  RowTimes times(table, time, key, tables);
  std::erase_if(free, [&](std::size_t column) { return times.uses(column); });
  return times;
}

bool separates_ends(const EdgeColumns& columns, const ReadRequest& request, const VertexIds& ids) {
  if (request.options.bipartite != Toggle::automatic) return request.options.bipartite == Toggle::on;
  return ids.size() == 0 && columns.id_sets >= (request.is_about_pairs() ? EdgeColumns::kMaybeTwo : EdgeColumns::kTwo);
}

Choice two_sets_of_ids() {
  return {"dataset.bipartite", "true", "sources and targets are two sets of ids, as of users and items"};
}

void report_spare_columns(const Table& table, const EdgeColumns& columns, const ReadRequest& request) {
  const char* const unless = request.options.encode.scope == EncodeScope::none
                                 ? "dataset.encode is none"
                                 : "this model reads no features of edges, as gatv2 does";
  report_unused_columns(
      table, columns.unused, request.options,
      fmt::format("the edges go from {} to {} and {} (dataset.columns.weight or dataset.columns.relation can name one)",
                  table.column_text(columns.source), table.column_text(columns.target), unless));
}

FirstFile read_rows(const DatasetFiles& files, const ReadRequest& request, RelationNames& names, Tables& tables) {
  const std::filesystem::path& path = files.edges;
  const DatasetOptions& options = request.options;
  VertexIds& ids = tables.vertex_table().ids;
  request.log->use({"columns.source", "columns.target", "columns.weight", "columns.relation", "columns.ignore"});
  Table table = open_edges(path, options, ids);
  if (!table.sample().empty()) table.append(request.added.get());
  std::ranges::copy(table.header(), std::back_inserter(tables.origin.column_names));

  if (table.sample().empty()) {
    if (table.header().empty())
      throw InputError(
          {path},
          "the file has no rows; write it again, or give it the header source,target if the graph has no edges");
    spdlog::warn("{}: the graph has no edges", path.string());
    return {{.edges = EdgeSpool(path.string()).list()}, EndReader(ids, false), false, options.columns};
  }

  EdgeColumns columns = find_edge_columns(table, options);
  if (columns.relation_is_guessed && columns.relation && request.encodes_edges(true))
    columns.unused.insert(std::ranges::lower_bound(columns.unused, *columns.relation), *columns.relation);
  if (columns.relation_is_guessed && request.has_trained_schema() && request.trained.types.relations.empty())
    columns.relation.reset();
  const std::optional<std::string> konect =
      std::filesystem::is_directory(path) || table.is_typed() ? std::nullopt : konect_kind_of(path);
  if (konect == "bip") columns.id_sets = EdgeColumns::kTwo;
  const bool separates = separates_ends(columns, request, ids);
  if (separates && options.bipartite == Toggle::automatic) request.log->choose(two_sets_of_ids());
  // Without a list of vertices, two words that no other edge has may be a header.
  const Table::Row first = table.sample().front();
  bool may_be_header =
      ids.size() == 0 && table.header_is_undecided() && table.sample().size() > 1 &&
      std::ranges::none_of(first.cells, [](const std::string& cell) { return parse_cell(cell).has_value(); });
  for (const std::size_t column : {columns.source, columns.target, columns.weight.value_or(columns.source)})
    table.require_readable(column);
  const bool has_split_files = std::ranges::any_of(files.split_edges, [](const auto& file) { return !file.empty(); });
  EdgeRowColumns of_rows{.weight = columns.weight, .has_relations = columns.relation.has_value()};
  if (request.asks_for_links()) of_rows.links = take_link_columns(table, request, has_split_files, columns.unused);
  if (!request.asks_for_links() && (request.dates_labels || tables.origin.is_dated))
    of_rows.times = take_times(table, request, tables, columns.unused);
  else if (!request.is_about_pairs() && request.required == Requires::labels && request.reads_times() &&
           options.columns.time.empty())
    ask_of_dated_events(table, columns.unused);
  if (request.encodes_edges(true))
    of_rows.features.emplace(table, columns.unused, false, by_name(options.encode), request.trained.edge_encodings);

  EndReader ends(ids, separates);
  bool keeps_an_edge = false;
  std::int64_t without_an_end = 0;
  std::int64_t edges = 0;
  const auto ends_of = [&](Index /*row*/) -> std::optional<Edge> {
    if (ends.is_missing(table, columns.source) || ends.is_missing(table, columns.target)) {
      if (without_an_end++ == 0)
        spdlog::warn("{}:{}: an end of this edge has no value; such rows are left out", table.source().path().string(),
                     table.line());
      return {};
    }
    Edge edge{ends.read(table.id(columns.source), 0, table), ends.read(table.id(columns.target), 1, table)};
    if (columns.relation) edge.relation = names.add(table.cell(*columns.relation), table.where());
    keeps_an_edge = keeps_an_edge || !edge.has_unknown_end();
    may_be_header = may_be_header && (edges == 0 || std::min(edge.source, edge.target) > 1);
    ++edges;
    return edge;
  };
  RelationTable read = read_edge_rows(table, of_rows, ends_of, *request.log);

  if (edges == 0)
    throw InputError({path, first.line},
                     "no row has a value in both its ends; name their columns with dataset.columns.source and "
                     "dataset.columns.target");
  if (may_be_header)
    throw InputError(
        {path, first.line},
        fmt::format("{} may be a header or an edge; set dataset.text.headers to all or none", quote_some(first.cells)));
  if (options.bipartite == Toggle::automatic) check_id_sets(table, columns, ends, request);

  if (konect) tables.origin.format = "KONECT";
  tables.origin.is_undirected = konect == "sym";

  if (columns.relation_is_guessed && tables.types.relations.size() == 1 && !request.has_trained_schema()) {
    tables.types.relations.clear();
    columns.relation.reset();
    for (EdgeList* list : read.edge_lists()) list->is_typed = false;
  }
  if (read.links.non_edges && options.edge_weights) read.edges.weighted = has_weights(read.edges);
  if (!of_rows.features && options.edge_features) report_spare_columns(table, columns, request);
  return {std::move(read), std::move(ends), keeps_an_edge, name_columns(table, columns, request)};
}

/// Whether the ids are whole numbers that `edges` seem to use apart for its two ends.
bool has_two_numberings(EdgeList edges, VertexIds ids) {
  const std::vector<Index> moved = ids.sort_if_numbers();
  return (ids.counts_from_zero() || !moved.empty()) &&
         seem_numbered_apart(renumber(std::move(edges), moved), ids.size());
}

/// The sets of recommenders have a line for each user in train.txt and test.txt, and none for an item.
bool lists_users_items(const DatasetFiles& files, const EdgeList& edges, const VertexIds& ids) {
  if (files.split_edges[kTest].empty() || ids.size() == 0 || !parse_integer(ids.name(0))) return false;
  std::vector<bool> is_source(ids.size());
  edges.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice) is_source[edge.source] = true;
  });
  return std::ranges::count(is_source, false) > 0;
}

FirstFile read_lists(const DatasetFiles& files, const ReadRequest& request, VertexIds& ids) {
  const auto read = [&](bool separates) {
    EndReader ends(ids, separates);
    EdgeList edges = read_adjacency_lists(files.edges, ends);
    return FirstFile{{.edges = std::move(edges)}, std::move(ends), true, request.options.columns};
  };
  FirstFile first = read(request.options.bipartite == Toggle::on);
  if (request.options.bipartite != Toggle::automatic || !first.ends.adds_vertices() ||
      !(lists_users_items(files, first.table.edges, ids) || has_two_numberings(first.table.edges, ids)))
    return first;
  request.log->choose(two_sets_of_ids());
  ids = {};
  return read(true);
}

/// Sets the edges, and a link task's pairs. If there are no vertices yet, they are those that these name.
void read_edge_table(const DatasetFiles& files, const ReadRequest& request, Tables& tables) {
  VertexIds& ids = tables.vertex_table().ids;
  const DatasetOptions& options = request.options;
  request.log->use({"bipartite"});
  const bool are_lists = holds_adjacency_lists(files.edges, options.text.lists);
  RelationNames relations(tables.types);
  FirstFile first = are_lists ? read_lists(files, request, ids) : read_rows(files, request, relations, tables);
  RelationTable& relation = tables.edge_table() = std::move(first.table);
  if (!are_lists && request.is_about_pairs() && options.bipartite == Toggle::automatic && first.ends.adds_vertices() &&
      !relation.edges.is_typed && !request.has_trained_schema() && has_two_numberings(relation.edges, ids))
    throw InputError({files.edges}, fmt::format("its sources and its targets each count up from the same number, as "
                                                "two sets of ids would, such as of users and items. {}",
                                                kIdSetsRemedy));

  ReadRequest beside = request;
  beside.options.columns = first.columns;
  if (are_lists) beside.options.text.lists = Toggle::on;
  const PairNames names{&ids, &first.ends, &tables.types, &relations};
  for (const Split split : kSplits) {
    std::optional<EdgeList>& negatives = relation.links.negatives.at(split);
    if (const auto& path = files.split_edges.at(split); !path.empty())
      relation.links.positives.at(split) = read_pair_table(path, beside, names, &negatives);
    if (const auto& path = files.split_negatives.at(split); !path.empty())
      negatives = read_pair_table(path, beside, names, nullptr);
  }
  first.ends.check_unknown(files.nodes, options, first.keeps_an_edge);

  const std::vector<Index> moved = first.ends.adds_vertices() ? ids.sort_if_numbers() : std::vector<Index>();
  for (EdgeList* list : relation.edge_lists()) *list = renumber(std::move(*list), moved);
  if (tables.origin.is_undirected) relation.edges = with_reverses(std::move(relation.edges));
}

}  // namespace

Format edge_table_format() {
  const auto read = [](const ReadRequest& request, const DatasetFiles& files) {
    const std::optional<EdgeLabels> labels = EdgeLabels::find(request, files, open_edges);
    const ReadRequest of_graph = labels ? labels->request_for_graph() : request;
    DatasetFiles graph = files;
    if (!request.asks_for_links()) graph.split_edges = {};
    Tables tables = read_with_vertex_files(
        of_graph, graph, {.format = "tables", .direction = Undirected::messages, .has_read_pair_files = true},
        [&](Tables& so_far) { read_edge_table(graph, of_graph, so_far); });
    if (labels) labels->read(tables);
    return tables;
  };
  return {.endings = {".cites", ".edges", ".edgelist", ".el"}, .read = read};
}

}  // namespace graft
