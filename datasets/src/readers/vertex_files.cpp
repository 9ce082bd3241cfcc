#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/src/util/text.hpp"
#include "datasets/src/readers/labels/label_table.hpp"
#include "datasets/src/readers/readers.hpp"
#include "datasets/src/readers/unused_input.hpp"

/// The files of vertices, features and splits that may lie beside a plain graph's edges.
namespace graft {
namespace {

/// Gives a numbered graph the vertices of a table, or ids of its own if there is none.
EdgeList edges_among(NumberedGraph graph, VertexIds& ids, bool allow_unknown) {
  const bool own = ids.size() == 0;
  if (!own && ids.counts_from_zero() &&
      (ids.size() == graph.vertices || (graph.first_id == 0 && ids.size() > graph.vertices)))
    return std::move(graph.edges);
  std::vector<Index> vertices;
  for (Index vertex = 0; vertex < graph.vertices; ++vertex) {
    const std::string id = std::to_string(vertex + graph.first_id);
    const std::optional<Index> found = own ? ids.add(id) : ids.find(id);
    if (!found && !allow_unknown)
      throw InputError(
          {graph.edges.name},
          fmt::format("its vertex {} is not among the {} of the other files; give each vertex a row, under that id", id,
                      ids.size()) +
              ", or " + kDropRemedy);
    vertices.push_back(found.value_or(kUnknownVertex));
  }
  return renumber(std::move(graph.edges), std::move(vertices));
}

void read_nodes(const ReadRequest& request, const DatasetFiles& files, Tables& tables) {
  ReadRequest of_vertices = request;
  if (request.asks_for_links())
    of_vertices.options.columns.split = of_vertices.options.columns.time = "";  // they are of the edges
  if (request.labels_pairs || !request.options.labels.file.empty()) {
    of_vertices.options.columns.label = {"none"};
    of_vertices.options.columns.split = "none";
    std::ranges::copy(columns_of_labels_in(files.nodes, request.options),
                      std::back_inserter(of_vertices.options.columns.ignore));
  }
  VertexFile file = read_vertex_file(files.nodes, of_vertices,
                                     files.features.empty() ? VertexFile::kAll : VertexFile::kBesideFeatures);
  report_unused_tables(files.unread_tables,
                       request.labels_pairs || !file.labels.splits.empty() || !files.splits.empty(), request);
  if (!file.vertices.times.empty() && (request.dates_labels || file.labels.labels.width > 0)) {
    request.log->use({"columns.time"});
    tables.origin.is_dated = true;
  }
  tables.vertex_table() = std::move(file.vertices);
  tables.labels = std::move(file.labels);
  tables.origin.column_names = std::move(file.header);
  tables.origin.text_columns = std::move(file.text_columns);
}

void read_split_file(const ReadRequest& request, const DatasetFiles& files, Tables& tables) {
  if (tables.labels.splits.empty()) {
    tables.labels.splits = read_split_table(files.splits, request.options, tables.vertex_table().ids);
  } else if (request.options.columns.split.empty() && request.required != Requires::features) {
    throw InputError({files.splits},
                     "the table of vertices has a split too; set dataset.columns.split=none to take this one, or name "
                     "the column there to take that");
  }
}

}  // namespace

void require_ignored_columns(const DatasetOptions& options, const std::filesystem::path& where, const Origin& origin) {
  if (options.inherited.contains("dataset.columns.ignore")) return;
  for (const std::string& name : options.columns.ignore) {
    if (parse_integer(name) || std::ranges::count(origin.column_names, lower_case(name), lower_case) > 0) continue;
    throw InputError({where},
                     fmt::format("there is no column {} for dataset.columns.ignore; {}", quote(name),
                                 origin.column_names.empty() ? "no table has a header, so give its number from 1"
                                                             : "the headers have " + quote_some(origin.column_names)));
  }
}

void use_text_keys(const ReadRequest& request) {
  request.log->use({"text.separator", "text.decimal", "text.headers", "text.comments", "text.dates", "text.lists"});
}

Tables read_with_vertex_files(const ReadRequest& request, const DatasetFiles& files, Origin origin,
                              const std::function<void(Tables&)>& read_edges) {
  origin.is_from_tables = true;
  if (files.nodes.empty()) origin.unread_tables = files.unread_tables;
  Tables tables = Tables::plain(std::move(origin));
  if (!files.nodes.empty()) read_nodes(request, files, tables);
  if (!files.features.empty()) {
    if (!tables.vertex_table().features.empty())
      throw InputError({files.features},
                       "the features come from this file and from dataset.columns.features; keep one");
    read_feature_file(files.features, request, tables);
  }
  tables.vertex_table().is_open = tables.vertex_table().ids.size() == 0;
  read_edges(tables);
  require_ignored_columns(request.options, files.nodes.empty() ? files.edges : files.nodes, tables.origin);
  if (!files.splits.empty()) read_split_file(request, files, tables);
  return tables;
}

Tables read_numbered_graph(const ReadRequest& request, const DatasetFiles& files, Origin origin,
                           const std::function<NumberedGraph()>& read) {
  return read_with_vertex_files(request, files, std::move(origin), [&](Tables& tables) {
    tables.edge_table().edges = edges_among(read(), tables.vertex_table().ids, request.options.drop_unknown);
  });
}

Tables read_whole_dataset(const ReadRequest& request, const std::function<Tables()>& read) {
  const DatasetOptions& options = request.options;
  if (!options.nodes.empty())
    throw InputError({options.path}, "this format has vertices of its own; leave dataset.nodes empty");
  Tables tables = read();
  if (!options.features.empty() && tables.is_plain()) read_feature_file(options.features, request, tables);
  return tables;
}

}  // namespace graft
