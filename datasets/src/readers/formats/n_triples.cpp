#include <spdlog/spdlog.h>

#include <cmath>

#include "core/src/util/text.hpp"
#include "datasets/src/encode/label_texts.hpp"
#include "datasets/src/readers/readers.hpp"
#include "datasets/src/readers/relation_names.hpp"
#include "datasets/src/readers/vertex_columns.hpp"

/// RDF in N-Triples, and the tables of labels that come with such graphs.
namespace graft {
namespace {

constexpr std::string_view kBetweenTerms = " \t";

std::string_view without_brackets(std::string_view term) {
  return term.size() > 2 && term.starts_with('<') && term.ends_with('>') ? term.substr(1, term.size() - 2) : term;
}

/// Takes an IRI, a blank node or a literal with its language or type off the line. It is empty if none comes next.
std::string_view take_term(std::string_view& rest) {
  rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(kBetweenTerms)));
  std::size_t end = 0;
  if (rest.starts_with('<')) {
    end = rest.find('>') + 1;
  } else if (rest.starts_with('"') || rest.starts_with("_:")) {
    for (end = 1; rest.front() == '"' && end < rest.size() && rest[end] != '"';) end += rest[end] == '\\' ? 2 : 1;
    if (end >= rest.size()) return {};
    // A blank node's name ends where the next term starts, and a literal's type is a part of it.
    end = std::min(rest.size(), rest.find_first_of(rest.front() == '"' ? kBetweenTerms : " \t<\"", end));
    if (rest[end - 1] == '.') --end;
  }
  const std::string_view term = rest.substr(0, end);
  rest.remove_prefix(end);
  return without_brackets(term);
}

void read_statements(const std::filesystem::path& path, Tables& tables) {
  TextFile file(path);
  EdgeSpool edges(path.string());
  RelationNames names(tables.types);
  VertexIds& ids = tables.vertex_table().ids;
  std::vector<Index> relations;
  for (std::string line; file.read_line(line);) {
    const std::size_t start = line.find_first_not_of(kBetweenTerms);
    if (start == std::string::npos || line[start] == '#') continue;

    std::string_view rest = line;
    const std::array terms{take_term(rest), take_term(rest), take_term(rest)};
    const std::size_t point = rest.find_first_not_of(kBetweenTerms);
    if (std::ranges::any_of(terms, &std::string_view::empty) || point == std::string::npos || rest[point] != '.')
      throw InputError(file.where(),
                       "expected a subject, a predicate, an object and a point, as in <a> <knows> <b> . ; "
                       "convert Turtle and other forms of RDF to N-Triples");
    edges.add({ids.add(terms[0]), ids.add(terms[2])});
    relations.push_back(names.add(terms[1], file.where()));
  }
  tables.edge_table().edges = with_relations(edges.list(), std::move(relations));
}

/// The one that the user has named, or else the one with the most vertices in its first rows.
std::size_t id_column(const Table& table, const ColumnOptions& given, const VertexIds& ids) {
  if (!given.id.empty()) return table.require(given.id, "dataset.columns.id");
  return std::ranges::max(std::views::iota(std::size_t{0}, table.width()), {}, [&](std::size_t column) {
    std::set<Index> found;
    for (const Table::Row& row : table.sample()) {
      if (const auto vertex = column < row.cells.size() ? ids.find(without_brackets(row.cells[column])) : std::nullopt)
        found.insert(*vertex);
    }
    return found.size();
  });
}

std::size_t label_column(const Table& table, const ColumnOptions& given, std::size_t id) {
  if (given.label.size() == 1) return table.require(given.label.front(), "dataset.columns.label");
  const auto header = table.header();
  const auto is_label = [](const std::string& name) { return lower_case(name).starts_with("label"); };
  if (given.label.empty() && std::ranges::count_if(header, is_label) == 1)
    return std::ranges::find_if(header, is_label) - header.begin();
  if (given.label.empty() && table.width() == 2) return 1 - id;
  throw InputError({table.path()},
                   "it is not clear which column holds the labels; name one with dataset.columns.label");
}

/// `labels` and `splits` have a place for each vertex.
void read_labels(const std::filesystem::path& path, SplitBits split, const DatasetOptions& options,
                 const VertexIds& ids, std::vector<std::string>& labels, std::vector<SplitBits>& splits) {
  Table table = open_vertex_table(path, options);
  const ColumnOptions given = columns_for(table, options);
  const std::size_t id = id_column(table, given, ids);
  if (table.header_is_undecided() && !ids.find(without_brackets(table.sample().front().cells.at(id))))
    table.take_header();
  const std::size_t label = label_column(table, given, id);
  while (table.next()) {
    const std::optional<Index> vertex = ids.find(without_brackets(table.cell(id)));
    if (!vertex && options.drop_unknown) continue;
    if (!vertex) table.reject(id, "expected a vertex of the graph; remove the row, or set dataset.drop_unknown=true");
    if (!labels[*vertex].empty() && labels[*vertex] != table.cell(label))
      table.reject(label,
                   fmt::format("an earlier row gives this vertex the label {}; keep one", quote(labels[*vertex])));
    labels[*vertex] = table.cell(label);
    splits[*vertex] |= split;
  }
}

Tables read_n_triples(const ReadRequest& request, const DatasetFiles& files) {
  Tables tables = Tables::plain({.format = "N-Triples", .is_from_tables = true, .direction = Undirected::messages});
  read_statements(files.edges, tables);
  if (!files.features.empty()) read_feature_file(files.features, request, tables);
  if (request.asks_for_links()) return tables;

  request.log->use({"train_labels", "val_labels", "test_labels", "columns.id", "columns.label"});
  std::vector<std::string> labels(tables.vertex_table().ids.size());
  std::vector<SplitBits> splits(tables.vertex_table().ids.size());
  const auto read = [&](const std::filesystem::path& path, SplitBits split) {
    if (path.empty()) return;
    read_labels(path, split, request.options, tables.vertex_table().ids, labels, splits);
    tables.labels.labels.origin = path.string();
  };
  read(files.nodes, 0);
  for (const Split split : kSplits) read(files.split_labels.at(split), bit_of(split));
  if (tables.labels.labels.origin.empty()) return tables;

  LabelTexts texts;
  for (const std::string& label : labels) texts.add(label, parse_cell(label));
  texts.finish(tables.labels.labels, request);
  if (std::ranges::count(splits, 0) < std::ssize(splits)) tables.labels.splits = std::move(splits);
  return tables;
}

}  // namespace

Format n_triples_format() { return {.endings = {".nt"}, .read = read_n_triples}; }

}  // namespace graft
