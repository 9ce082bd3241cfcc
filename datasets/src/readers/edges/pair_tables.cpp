#include "datasets/src/readers/edges/pair_tables.hpp"

#include "datasets/src/readers/edges/adjacency_lists.hpp"
#include "datasets/src/readers/edges/edge_columns.hpp"
#include "datasets/src/readers/edges/link_columns.hpp"
#include "datasets/src/readers/unused_input.hpp"
#include "datasets/src/table/cell_numbers.hpp"

namespace graft {
namespace {

/// For a table of pairs that does not name theirs.
Index only_relation(const Table& table, const DatasetOptions& options, const PairNames& names) {
  if (options.link_relations.size() == 1) return names.relations->add(options.link_relations.front(), {table.path()});
  if (names.types->forward_count() == 1) return 0;
  throw InputError({table.path()},
                   "the graph has several relations, and these pairs name none; add a column called relation");
}

/// Among linked tables, the pairs of one relation have the columns of its own table.
void name_ends_as_in_relation(DatasetOptions& options) {
  const auto found = options.link_relations.size() == 1
                         ? options.relations.find(options.link_relations.front())
                         : (options.relations.size() == 1 ? options.relations.begin() : options.relations.end());
  if (found == options.relations.end()) return;
  for (const auto& [end, name] : {std::pair(&found->second.source, &options.columns.source),
                                  std::pair(&found->second.target, &options.columns.target)}) {
    const std::vector<std::string>& columns = end->columns.empty() ? options.vertices[end->type].id : end->columns;
    if (columns.size() == 1 && !parse_integer(columns.front())) *name = columns.front();
  }
}

Table open_pair_table(const std::filesystem::path& path, const DatasetOptions& options, const PairNames& names) {
  Table table(path, edge_format(options));
  const auto names_a_vertex = [&](const std::string& cell) {
    const auto is_of_type = [&](const VertexType& type) { return names.ids->find(type.name + ":" + cell).has_value(); };
    return names.ids->find(cell) || names.ids->find(std::string(kSidePrefixes[0]) + cell) || parse_cell(cell) ||
           std::ranges::any_of(names.types->vertices, is_of_type);
  };
  if (table.header_is_undecided() && std::ranges::none_of(table.sample().front().cells, names_a_vertex) &&
      (table.first_row_reads_as_header() || !names.ends->adds_vertices()))
    table.take_header();
  return table;
}

}  // namespace

EdgeList read_pair_table(const std::filesystem::path& path, ReadRequest request, const PairNames& names,
                         std::optional<EdgeList>* negatives) {
  DatasetOptions& options = request.options;
  if (holds_adjacency_lists(path, options.text.lists == Toggle::on ? Toggle::on : Toggle::automatic))
    return read_adjacency_lists(path, *names.ends);
  options.edge_weights = false;
  name_ends_as_in_relation(options);
  options.inherited.insert(
      {"dataset.columns.source", "dataset.columns.target", "dataset.columns.relation", "dataset.text.separator"});
  Table table = open_pair_table(path, options, names);
  EdgeColumns columns = table.sample().empty() ? EdgeColumns() : find_edge_columns(table, options);
  request.log->use({"columns.source", "columns.target", "columns.relation"});
  const GraphTypes& types = *names.types;
  EdgeRowColumns of_rows{.has_relations = !types.relations.empty(), .links = LinkColumns()};
  LinkColumns& link_columns = *of_rows.links;
  if (negatives != nullptr) link_columns.find_label(table, columns.unused, options.columns);

  const bool needs_relation = !columns.relation && of_rows.has_relations && !table.sample().empty();
  const Index only = needs_relation ? only_relation(table, options, names) : 0;
  const auto ends_of = [&](Index /*row*/) -> std::optional<Edge> {
    const bool names_relation = columns.relation && of_rows.has_relations;
    const Index relation = names_relation ? names.relations->add(table.cell(*columns.relation), table.where()) : only;
    const Relation of_row = types.have_own_columns ? types.relations.at(relation) : Relation();
    return Edge{.source = names.ends->read(types.prefix_of(of_row.source) + table.id(columns.source), 0, table),
                .target = names.ends->read(types.prefix_of(of_row.target) + table.id(columns.target), 1, table),
                .relation = relation};
  };
  RelationTable read = read_edge_rows(table, of_rows, ends_of, *request.log);

  std::erase_if(columns.unused, [&](std::size_t column) { return link_columns.uses(column); });
  report_unused_columns(table, columns.unused, options, "a pair is only its two ends and its relation");
  if (negatives != nullptr && read.links.non_edges) *negatives = std::move(read.links.non_edges);
  return std::move(read.edges);
}

EdgeList read_pairs(const std::filesystem::path& path, const ReadRequest& request, VertexIds& ids, GraphTypes types,
                    std::optional<EdgeList>* negatives) {
  EndReader ends(ids, !types.have_own_columns && ids.name(0).starts_with(kSidePrefixes[0]));
  RelationNames relations(types);
  EdgeList pairs = read_pair_table(path, request, {&ids, &ends, &types, &relations}, negatives);
  if (!request.options.drop_unknown) ends.refuse_unknown();
  return pairs;
}

}  // namespace graft
