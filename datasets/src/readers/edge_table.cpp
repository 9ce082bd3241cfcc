#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/src/config/override_text.hpp"
#include "core/src/io/file_kind.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/readers/edge_columns.hpp"
#include "datasets/src/readers/encoded_columns.hpp"
#include "datasets/src/readers/readers.hpp"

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

/// Turns the ids in a table of edges into vertices, and finds out why where it cannot.
class EndReader {
 public:
  /// With `separates`, a source and a target are different vertices even if they have the same id.
  EndReader(VertexIds& ids, bool separates) : ids_(&ids), adds_(ids.size() == 0), separates_(separates) {}

  /// `side` is 0 for a source and 1 for a target. An id that the table of vertices lacks gives kUnknownVertex.
  Index read(const Table& table, std::size_t column, int side) {
    const std::string& cell = table.id(column);
    const std::string& id = separates_ ? (with_side_ = std::array{"source:", "target:"}[side] + cell) : cell;
    const Index vertex = adds_ ? ids_->add(id) : ids_->find(id).value_or(kUnknownVertex);
    if (vertex == kUnknownVertex && !first_unknown_) first_unknown_ = {table.where(), id};
    if (!adds_ && named_.size() < (vertex == kUnknownVertex ? 2 : 1) * kSampledIds) named_.insert(id);
    if (vertex == kUnknownVertex) return vertex;
    sides_.resize(ids_->size());
    sides_[vertex] |= 1U << side;
    return vertex;
  }

  /// The first id that is both a source and a target.
  std::optional<std::string> id_on_both_sides() const {
    const auto found = std::ranges::find(sides_, 3);
    return found == sides_.end() ? std::nullopt : std::optional(ids_->name(static_cast<Index>(found - sides_.begin())));
  }

  /// Refuses edges to unknown vertices unless they may be dropped, and `keeps_an_edge`.
  void check_unknown(const std::filesystem::path& nodes, const DatasetOptions& options, bool keeps_an_edge) const {
    if (!first_unknown_) return;
    const auto& [where, id] = *first_unknown_;
    const std::string cause = likely_cause(nodes, options);
    const std::string fault =
        fmt::format("the edge names the vertex {}, which is not in the table of vertices", quote(id));
    if (options.drop_unknown && keeps_an_edge) {
      if (!cause.empty()) spdlog::warn("{}:{}: {}; {}", where.file.string(), where.line, fault, cause);
      return;
    }
    if (!cause.empty()) throw InputError(where, fault + "; " + cause);
    throw InputError(where, fmt::format("{} (ids are text: 007 is not 7, nor is 7.0); {}", fault,
                                        keeps_an_edge ? std::string("add it, or ") + kDropRemedy
                                                      : "no edge has both its ends there, so give both files the same "
                                                        "ids, or name their columns under dataset.columns"));
  }

 private:
  static constexpr std::size_t kSampledIds = 1000;

  /// A reading under which nearly all ids would be known, with its remedy; or nothing.
  std::string likely_cause(const std::filesystem::path& nodes, const DatasetOptions& options) const {
    const std::size_t known =
        std::ranges::count_if(named_, [&](const std::string& id) { return ids_->find(id).has_value(); });
    if (separates_)
      return known > 0 ? "" : "with two sets of ids, that table must list them as source:ID and target:ID";
    if (nodes.empty()) return "";
    if (const std::string column = column_with_ids(nodes, options, named_, std::max(known, named_.size() * 9 / 10));
        !column.empty())
      return fmt::format("its column {} has the edges' ids, so set {}", quote(column),
                         override_text("dataset.columns.id", {column}));
    const auto all_count_from = [&](std::int64_t first) {
      return std::ranges::all_of(named_, [&](const std::string& id) {
        const std::int64_t row = parse_integer(id).value_or(-1);
        return row >= first && row < ids_->size() + first && id == std::to_string(row);
      });
    };
    if (ids_->counts_from_zero() && sides_.size() > 1 && sides_.front() == 0 && all_count_from(1))
      return "the edges seem to count from 1 and that table from 0, so number both alike";
    if (!ids_->counts_from_zero() && all_count_from(0))
      return "if the edges count its rows from 0, set dataset.columns.id=none";
    return "";
  }

  VertexIds* ids_;
  bool adds_;
  bool separates_;
  std::string with_side_;
  std::vector<std::uint8_t> sides_;  // by vertex: a bit for each side that it has been on
  std::set<std::string> named_;      // a sample of the ids, with room for unknown ones that come late
  std::optional<std::pair<Location, std::string>> first_unknown_;
};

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

}  // namespace

void read_edge_table(const std::filesystem::path& path, const std::filesystem::path& nodes, const ReadRequest& request,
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
    raw.edges = edges.list();
    return;
  }

  EdgeColumns columns = find_edge_columns(table, options);
  const std::optional<std::string> konect = table.is_typed() ? std::nullopt : konect_kind_of(path);
  if (konect == "bip") columns.id_sets = EdgeColumns::kTwo;
  const bool adds_vertices = raw.ids.size() == 0;
  const bool separates = options.bipartite == Toggle::automatic ? adds_vertices && columns.id_sets == EdgeColumns::kTwo
                                                                : options.bipartite == Toggle::on;
  // Without a list of vertices, two words that no other edge has may be a header.
  const Table::Row first = table.sample().front();
  bool may_be_header =
      adds_vertices && table.header_is_undecided() && table.sample().size() > 1 &&
      std::ranges::none_of(first.cells, [](const std::string& cell) { return parse_cell(cell).has_value(); });

  for (const std::size_t column : {columns.source, columns.target, columns.weight.value_or(columns.source)})
    table.require_readable(column);
  std::optional<EncodedColumns> encoded;
  if (request.encodes_edges())
    encoded.emplace(table, columns.unused, false, by_name(options.encode), request.trained.edge_encodings);
  if (options.encode.is_on || encoded || !options.edge_features) columns.unused.clear();

  EndReader ends(raw.ids, separates);
  bool keeps_an_edge = false;
  std::set<std::size_t> filled;  // of the unused columns
  while (table.next()) {
    const Edge edge{
        ends.read(table, columns.source, 0), ends.read(table, columns.target, 1),
        columns.weight ? table.number(*columns.weight, "correct it, or set dataset.edge_weights=false") : 1};
    keeps_an_edge = keeps_an_edge || !edge.has_unknown_end();
    may_be_header = may_be_header && (edges.size() == 0 || std::min(edge.source, edge.target) > 1);
    edges.add(edge);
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
  ends.check_unknown(nodes, options, keeps_an_edge);
  if (options.bipartite == Toggle::automatic) check_id_sets(table, columns, ends);
  warn_of_unused_columns(table, columns, filled);

  raw.edges = renumber(edges.list(), adds_vertices ? raw.ids.sort_if_numbers() : std::vector<Index>());
  if (encoded) raw.edge_cells = encoded->finish();
  if (konect) raw.format = "KONECT";
  if (konect == "sym") raw.edges = with_reverses(std::move(raw.edges));
  raw.has_reverses = konect == "sym";
}

}  // namespace graft
