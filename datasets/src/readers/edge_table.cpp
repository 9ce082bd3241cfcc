#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/src/config/override_text.hpp"
#include "core/src/io/file_kind.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/readers/adjacency_lists.hpp"
#include "datasets/src/readers/edge_columns.hpp"
#include "datasets/src/readers/encoded_columns.hpp"
#include "datasets/src/readers/readers.hpp"
#include "datasets/src/readers/relation_names.hpp"
#include "datasets/src/readers/split_columns.hpp"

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
    if (!names_two_ends(cells) && cells.size() > 1) {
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
  if (table.first_row_reads_as_header()) table.take_header();
}

std::optional<std::string> konect_kind_of(const std::filesystem::path& path) {
  std::string line;
  TextFile(path).read_line(line);
  return konect_kind(line);
}

void check_id_sets(const Table& table, const EdgeColumns& columns, const EndReader& ends) {
  const std::optional<std::string> shared =
      columns.id_sets == EdgeColumns::kOne ? std::nullopt : ends.id_on_both_sides();
  if (!shared) return;
  constexpr const char* kRemedy =
      "If they are two, set dataset.bipartite=true (a table of vertices then lists them as source:ID and target:ID), "
      "and if not, dataset.bipartite=false";
  if (columns.id_sets == EdgeColumns::kTwo) {
    throw InputError({table.path()},
                     fmt::format("the file says that it has two sets of ids, and its source {0} and target "
                                 "{0} would be one vertex of the table. {1}",
                                 quote(*shared), kRemedy));
  }

  if (!parse_integer(*shared)) return;
  spdlog::warn(
      "{}: {} and {} may be ids of different kinds of things, but the id {} in both is taken as one vertex. {}",
      table.path().string(), table.column_text(columns.source), table.column_text(columns.target), quote(*shared),
      kRemedy);
}

/// A number under dataset.encode is of a column of the vertices.
EncodeOptions by_name(EncodeOptions options) {
  std::erase_if(options.kinds, [](const auto& entry) { return parse_integer(entry.first).has_value(); });
  return options;
}

void warn_of_unused_columns(const Table& table, const EdgeColumns& columns, const std::set<std::size_t>& filled) {
  if (filled.empty()) return;
  std::vector<std::string> names;
  names.reserve(filled.size());
  for (const std::size_t column : filled) names.push_back(table.column_key(column));
  spdlog::warn(
      "{}: the edges go from {} to {}, and the columns {} are not used; dataset.columns.weight can name one as the "
      "edge weights, dataset.encode=auto makes them the edges' features, "
      "and {} silences this",
      table.path().string(), table.column_text(columns.source), table.column_text(columns.target), quote_some(names),
      table.header().empty() ? "dataset.edge_weights=false" : "dataset.columns.ignore");
}

/// A file of edges, as far as the files of pairs beside it must follow.
struct FirstFile {
  EdgeList edges;
  EndReader ends;
  bool keeps_an_edge = false;
  ColumnOptions columns_of_triples;
};

FirstFile read_rows(const std::filesystem::path& path, const ReadRequest& request, RelationNames& names,
                    RawDataset& raw) {
  const DatasetOptions& options = request.options;
  Table table(path, edge_format(options));
  if (table.header_is_undecided()) decide_header(table, raw.ids);
  std::ranges::copy(table.header(), std::back_inserter(raw.column_names));
  EdgeSpool edges(path.string());
  if (table.sample().empty()) {
    if (table.header().empty())
      throw InputError(
          {path},
          "the file has no rows; write it again, or give it the header source,target if the graph has no edges");
    spdlog::warn("{}: the graph has no edges", path.string());
    return {edges.list(), EndReader(raw.ids, false)};
  }

  EdgeColumns columns = find_edge_columns(table, options);
  const std::optional<std::string> konect = table.is_typed() ? std::nullopt : konect_kind_of(path);
  if (konect == "bip") columns.id_sets = EdgeColumns::kTwo;
  const bool adds_vertices = raw.ids.size() == 0;
  const auto least_sign = request.asks_for_links() ? EdgeColumns::kMaybeTwo : EdgeColumns::kTwo;
  const bool separates = options.bipartite == Toggle::automatic ? adds_vertices && columns.id_sets >= least_sign
                                                                : options.bipartite == Toggle::on;
  // Without a list of vertices, two words that no other edge has may be a header.
  const Table::Row first = table.sample().front();
  bool may_be_header =
      adds_vertices && table.header_is_undecided() && table.sample().size() > 1 &&
      std::ranges::none_of(first.cells, [](const std::string& cell) { return parse_cell(cell).has_value(); });

  for (const std::size_t column : {columns.source, columns.target, columns.weight.value_or(columns.source)})
    table.require_readable(column);
  const auto split_columns = request.asks_for_links() ? std::make_unique<SplitColumns>(table, options) : nullptr;
  if (split_columns) std::erase_if(columns.unused, [&](std::size_t column) { return split_columns->uses(column); });
  std::optional<EncodedColumns> encoded;
  if (request.encodes_edges())
    encoded.emplace(table, columns.unused, false, by_name(options.encode), request.trained.edge_encodings);
  if (options.encode.is_on || encoded || !options.edge_features) columns.unused.clear();

  EndReader ends(raw.ids, separates);
  bool keeps_an_edge = false;
  std::set<std::size_t> filled;  // of the unused columns
  std::vector<Index> relations;
  while (table.next()) {
    const Edge edge{
        ends.read(table.id(columns.source), 0, table), ends.read(table.id(columns.target), 1, table),
        columns.weight ? table.number(*columns.weight, "correct it, or set dataset.edge_weights=false") : 1};
    keeps_an_edge = keeps_an_edge || !edge.has_unknown_end();
    may_be_header = may_be_header && (edges.size() == 0 || std::min(edge.source, edge.target) > 1);
    edges.add(edge);
    if (columns.relation) relations.push_back(names.add(table.cell(*columns.relation), table.where()));
    if (split_columns) split_columns->add_row(table, raw.links);
    if (encoded) encoded->add_row(table);
    for (const std::size_t column : columns.unused) {
      if (!table.cell(column).empty()) filled.insert(column);
    }
  }

  if (may_be_header) {
    throw InputError(
        {path, first.line},
        fmt::format("{} may be a header or an edge; set dataset.text.headers to all or none", quote_some(first.cells)));
  }
  if (options.bipartite == Toggle::automatic) check_id_sets(table, columns, ends);
  warn_of_unused_columns(table, columns, filled);

  if (encoded) raw.edge_cells = encoded->finish();
  if (konect) raw.format = "KONECT";
  raw.has_reverses = konect == "sym";
  if (!columns.relation) return {edges.list(), std::move(ends), keeps_an_edge};

  raw.types.are_declared = columns.declares_relations || request.asks_for_links();
  return {with_relations(edges.list(), std::move(relations)),
          std::move(ends),
          keeps_an_edge,
          {.source = table.column_key(columns.source),
           .target = table.column_key(columns.target),
           .relation = table.column_key(*columns.relation)}};
}

FirstFile read_lists(const std::filesystem::path& path, const DatasetOptions& options, RawDataset& raw) {
  const bool is_guessed = options.bipartite == Toggle::automatic && raw.ids.size() == 0 && lists_have_two_sets(path);
  if (is_guessed)
    spdlog::warn(
        "{}: some targets have no line of their own, so sources and targets are taken for two sets of ids, as of users "
        "and items; dataset.bipartite=true silences this, and false makes them one",
        path.string());
  EndReader ends(raw.ids, is_guessed || options.bipartite == Toggle::on);
  EdgeList edges = read_adjacency_lists(path, ends);
  return {std::move(edges), std::move(ends), true};
}

/// For a table of pairs that does not name theirs.
Index only_relation(const Table& table, const DatasetOptions& options, const GraphTypes& types, RelationNames& names) {
  if (options.link_relations.size() == 1) return names.add(options.link_relations.front(), {table.path()});
  if (types.forward_count() == 1) return 0;
  throw InputError({table.path()},
                   "the graph has several relations, and these pairs name none; add a column called relation");
}

/// It has the same columns as the table of edges, or else the usual ones.
EdgeList read_pair_table(const std::filesystem::path& path, DatasetOptions options, const VertexIds& ids,
                         EndReader& ends, const GraphTypes& types, RelationNames& names) {
  if (holds_adjacency_lists(path, options.text.lists == Toggle::on ? Toggle::on : Toggle::automatic))
    return read_adjacency_lists(path, ends);
  options.edge_weights = false;
  options.inherited.insert(
      {"dataset.columns.source", "dataset.columns.target", "dataset.columns.relation", "dataset.text.separator"});
  Table table(path, edge_format(options));
  const auto names_a_vertex = [&](const std::string& cell) {
    const auto is_of_type = [&](const VertexType& type) { return ids.find(type.name + ":" + cell).has_value(); };
    return ids.find(cell) || ids.find(std::string(kSidePrefixes[0]) + cell) || parse_cell(cell) ||
           std::ranges::any_of(types.vertices, is_of_type);
  };
  if (table.header_is_undecided() && std::ranges::none_of(table.sample().front().cells, names_a_vertex) &&
      (table.first_row_reads_as_header() || !ends.adds_vertices()))
    table.take_header();

  EdgeSpool pairs(path.string());
  const EdgeColumns columns = table.sample().empty() ? EdgeColumns() : find_edge_columns(table, options);
  const bool needs_relation = !columns.relation && types.are_declared && !table.sample().empty();
  const Index only = needs_relation ? only_relation(table, options, types, names) : 0;
  std::vector<Index> relations;
  while (table.next()) {
    const bool names_relation = columns.relation && !types.relations.empty();
    relations.push_back(names_relation ? names.add(table.cell(*columns.relation), table.where()) : only);
    const Relation of_row = types.have_own_columns ? types.relations.at(relations.back()) : Relation();
    pairs.add({ends.read(types.prefix_of(of_row.source) + table.id(columns.source), 0, table),
               ends.read(types.prefix_of(of_row.target) + table.id(columns.target), 1, table)});
  }
  const bool is_typed = !types.relations.empty() && (columns.relation || types.are_declared);
  return is_typed ? with_relations(pairs.list(), std::move(relations)) : pairs.list();
}

}  // namespace

void read_edge_table(const DatasetFiles& files, const ReadRequest& request, RawDataset& raw) {
  DatasetOptions options = request.options;
  const bool are_lists = holds_adjacency_lists(files.edges, options.text.lists);
  RelationNames names(raw.types);
  FirstFile first = are_lists ? read_lists(files.edges, options, raw) : read_rows(files.edges, request, names, raw);
  if (first.edges.is_typed) options.columns = first.columns_of_triples;
  if (are_lists) options.text.lists = Toggle::on;

  std::vector<EdgeList*> lists{&(raw.edges = std::move(first.edges))};
  const auto read_beside = [&](const std::filesystem::path& path, std::optional<EdgeList>& list) {
    if (!path.empty())
      lists.push_back(&list.emplace(read_pair_table(path, options, raw.ids, first.ends, raw.types, names)));
  };
  for (const Split split : kSplits) {
    read_beside(files.split_edges.at(split), raw.links.positives.at(split));
    read_beside(files.split_negatives.at(split), raw.links.negatives.at(split));
  }
  first.ends.check_unknown(files.nodes, options, first.keeps_an_edge);

  const std::vector<Index> moved = first.ends.adds_vertices() ? raw.ids.sort_if_numbers() : std::vector<Index>();
  for (EdgeList* list : lists) *list = renumber(std::move(*list), moved);
  if (raw.has_reverses) raw.edges = with_reverses(std::move(raw.edges));
}

EdgeList read_pairs(const std::filesystem::path& path, const DatasetOptions& options, VertexIds& ids,
                    GraphTypes types) {
  EndReader ends(ids, !types.have_own_columns && ids.name(0).starts_with(kSidePrefixes[0]));
  RelationNames names(types);
  EdgeList pairs = read_pair_table(path, options, ids, ends, types, names);
  if (!options.drop_unknown) ends.refuse_unknown();
  return pairs;
}

}  // namespace graft
