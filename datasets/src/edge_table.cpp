#include <spdlog/spdlog.h>

#include <algorithm>

#include <graft/core/text.hpp>

#include "readers.hpp"
#include "table.hpp"

namespace graft {
namespace {

struct EdgeColumns {
  std::size_t source = 0;
  std::size_t target = 1;
  std::optional<std::size_t> weight;
};

std::vector<std::string> source_names() {
  return {"source", "src", "from", "source_id", "id_1", "node_1", "node1", "fromnodeid"};
}
std::vector<std::string> target_names() {
  return {"target", "dst", "to", "target_id", "id_2", "node_2", "node2", "tonodeid", "destination"};
}

Table::Format edge_format(const DatasetOptions& options) {
  std::vector<std::string> names = source_names();
  std::ranges::copy(target_names(), std::back_inserter(names));
  names.insert(names.end(), {"weight", options.columns.source, options.columns.target, options.columns.weight});
  return Table::format_for("edges", options.text, std::move(names));
}

/// For a header without the usual names. With known vertices, it is a first row of words that are no ids.
void decide_header(Table& table, const VertexIds& ids) {
  const auto& rows = table.sample();
  if (ids.size() > 0) {
    if (std::ranges::any_of(rows.front().cells,
                            [&](const std::string& cell) { return ids.find(cell) || parse_cell(cell); }))
      return;
    spdlog::warn("{}:{}: {} is taken for a header, since it names no vertex; dataset.text.headers=all silences this",
                 table.path().string(), rows.front().line, quote_some(rows.front().cells));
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

EdgeColumns find_columns(const Table& table, const DatasetOptions& options) {
  const ColumnOptions& given = options.columns;
  const auto source =
      given.source.empty() ? table.find(source_names()) : table.require(given.source, "dataset.columns.source");
  const auto target =
      given.target.empty() ? table.find(target_names()) : table.require(given.target, "dataset.columns.target");
  std::size_t first = 0;
  while (table.is_row_index(first)) ++first;
  EdgeColumns columns{source.value_or(target == first ? first + 1 : first),
                      target.value_or(source == first + 1 ? first : first + 1)};
  if (options.edge_weights) {
    columns.weight = given.weight.empty() ? table.find(std::vector<std::string>{"weight", "weights", "edge_weight"})
                                          : table.require(given.weight, "dataset.columns.weight");
  }
  const bool half_named = source.has_value() != target.has_value() && table.width() > first + (columns.weight ? 3 : 2);
  if (half_named || std::max(columns.source, columns.target) >= table.width() || columns.source == columns.target ||
      columns.weight == columns.source || columns.weight == columns.target) {
    throw InputError(
        {table.path(), table.sample().front().line},
        fmt::format("the row is {}; an edge needs a source and a target in two columns, which dataset.columns.source, "
                    "dataset.columns.target and dataset.text.separator can name",
                    quote_some(table.sample().front().cells)));
  }
  if (options.edge_weights && !columns.weight && table.width() > first + 2 && !(source && target)) {
    spdlog::warn(
        "{}: the edges go from {} to {}, and the other columns are not used; dataset.columns.weight names one of "
        "weights",
        table.path().string(), table.column_text(columns.source), table.column_text(columns.target));
  }
  return columns;
}

}  // namespace

EdgeList read_edge_table(const std::filesystem::path& path, const DatasetOptions& options, VertexIds& ids) {
  Table table(path, edge_format(options));
  if (table.header_is_undecided()) decide_header(table, ids);
  EdgeSpool edges(path.string());
  if (table.sample().empty()) {
    if (table.header().empty())
      throw InputError(
          {path},
          "the file has no rows; write it again, or give it the header source,target if the graph has no edges");
    spdlog::warn("{}: the graph has no edges", path.string());
    return edges.list();
  }
  const EdgeColumns columns = find_columns(table, options);
  const bool adds_vertices = ids.size() == 0;
  // Without a list of vertices, two words that no other edge has may be a header.
  const Table::Row first = table.sample().front();
  bool may_be_header =
      adds_vertices && table.header_is_undecided() && table.sample().size() > 1 &&
      std::ranges::none_of(first.cells, [](const std::string& cell) { return parse_cell(cell).has_value(); });

  std::int64_t dropped = 0;
  const auto vertex_of = [&](std::size_t column) -> std::optional<Index> {
    const std::string& id = table.id(column);
    const std::optional<Index> vertex = adds_vertices ? ids.add(id) : ids.find(id);
    if (vertex || options.drop_unknown) return vertex;
    throw InputError(
        table.where(),
        fmt::format("the edge names the vertex {}, which is not in the table of vertices (ids are text: 007 is not 7, "
                    "nor is 7.0); add it, or set dataset.drop_unknown=true to drop such edges",
                    quote(id)));
  };
  while (table.next()) {
    const auto source = vertex_of(columns.source);
    const auto target = vertex_of(columns.target);
    const float weight =
        columns.weight ? table.number(*columns.weight, "correct it, or set dataset.edge_weights=false") : 1;
    if (source && target) {
      may_be_header = may_be_header && (edges.size() == 0 || std::min(*source, *target) > 1);
      edges.add({*source, *target, weight});
    } else {
      ++dropped;
    }
  }
  if (may_be_header) {
    throw InputError(
        {path, first.line},
        fmt::format("{} may be a header or an edge; set dataset.text.headers to all or none", quote_some(first.cells)));
  }
  if (dropped > 0)
    spdlog::warn("{}: dropped {} of {} edges, which name unknown vertices", path.string(), dropped,
                 dropped + edges.size());
  return renumber(edges.list(), adds_vertices ? ids.sort_if_numbers() : std::vector<Index>());
}

}  // namespace graft
