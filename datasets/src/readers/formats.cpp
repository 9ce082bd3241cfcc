#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/src/io/files.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/data/feature_sources.hpp"
#include "datasets/src/readers/dataset_files.hpp"
#include "datasets/src/readers/load_dataset.hpp"
#include "datasets/src/readers/typed/typed_readers.hpp"
#include "datasets/src/table/text_file.hpp"

/// Tells the formats apart, and joins the files of those that have several.
namespace graft {
namespace {

namespace fs = std::filesystem;

/// Gives a numbered graph the vertices of a table, or ids of its own if there is none.
EdgeList join(NumberedGraph graph, VertexIds& ids, bool allow_unknown) {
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

/// A name to ignore may be of any table, so only now is it known whether it is of none.
void require_ignored_columns(const DatasetOptions& options, const DatasetFiles& files, const RawDataset& raw) {
  if (files.nodes.empty() || options.inherited.contains("dataset.columns.ignore")) return;
  for (const std::string& name : options.columns.ignore) {
    if (parse_integer(name) || std::ranges::count(raw.column_names, lower_case(name), lower_case) > 0) continue;
    throw InputError({files.nodes}, fmt::format("there is no column {} for dataset.columns.ignore; the headers have {}",
                                                quote(name), quote_some(raw.column_names)));
  }
}

RawDataset read_files(const ReadRequest& request, const DatasetFiles& files) {
  const DatasetOptions& options = request.options;
  if (bare_name(files.edges).extension() == ".nt") return read_n_triples(files, request);
  RawDataset raw{.format = "tables", .unread_tables = files.unread_tables};
  if (!files.nodes.empty()) {
    ReadRequest of_vertices = request;
    if (request.asks_for_links()) of_vertices.options.columns.split = "";  // it is of the edges
    VertexTable table = read_vertex_table(files.nodes, of_vertices,
                                          files.features.empty() ? VertexTable::kAll : VertexTable::kBesideFeatures);
    raw.ids = std::move(table.ids);
    raw.labels = std::move(table.labels);
    raw.splits = std::move(table.splits);
    raw.feature_names = std::move(table.feature_names);
    raw.feature_keys = std::move(table.feature_keys);
    raw.column_names = std::move(table.header);
    raw.cells = std::move(table.cells);
    raw.possible_features = std::move(table.text_columns);
    if (table.width > 0) raw.features = spooled_features(std::move(table.features), table.width);
  }

  if (!files.features.empty()) {
    if (raw.features || raw.cells)
      throw InputError({files.features},
                       "the features come from this file and from dataset.columns.features; keep one");
    read_feature_file(files.features, request, raw);
  } else if (!files.spare_features.empty() && !raw.features && !raw.cells) {
    read_feature_file(files.spare_features, request, raw);
  } else if (!files.spare_features.empty()) {
    spdlog::warn("{}: not used, since the table of vertices has features; dataset.features can name it",
                 files.spare_features.string());
  }

  const std::string ending = bare_name(files.edges).extension();
  if (ending == ".graph" || ending == ".mgraph" || ending == ".metis") {
    raw.format = "METIS";
    raw.edges = join(read_metis(files.edges), raw.ids, options.drop_unknown);
  } else if (ending == ".mtx") {
    raw.format = "Matrix Market";
    raw.edges = join(read_matrix_market(files.edges, options.edge_weights), raw.ids, options.drop_unknown);
  } else if (ending == ".edge" || files.edges.filename().string().ends_with(".edge.self")) {
    raw.format = "NeutronStar";
    raw.edges = join(read_neutronstar_edges(files.edges), raw.ids, options.drop_unknown);
  } else {
    read_edge_table(files, request, raw);
  }
  require_ignored_columns(options, files, raw);

  if (files.splits.empty()) return raw;
  if (raw.splits.empty()) {
    raw.splits = read_split_table(files.splits, options, raw.ids);
  } else {
    spdlog::warn("{}: not used, since the table of vertices has a split; dataset.columns.split=none takes this one",
                 files.splits.string());
  }
  return raw;
}

/// For the formats that have no files of pairs beside them.
void read_pair_files_by_id(const DatasetOptions& options, RawDataset& raw) {
  const auto read = [&](const fs::path& path, std::optional<EdgeList>& list) {
    if (!path.empty() && !list && path != raw.edges.name) list = read_pairs(path, options, raw.ids, raw.types);
  };
  for (const Split split : kSplits) {
    if (split != kTrain || raw.format != "tables") read(options.split_edges.at(split), raw.links.positives.at(split));
    read(options.split_negatives.at(split), raw.links.negatives.at(split));
  }
}

RawDataset read_any(const ReadRequest& request) {
  const DatasetOptions& options = request.options;
  if (!options.arrays.empty()) return read_arrays(request, {dataset_path(options), options.arrays});
  if (options.generate.vertices > 0) return generate_raw(options.generate);
  std::error_code absent;
  const bool is_folder = fs::is_directory(options.path, absent);
  const bool is_imported =
      options.inherited.contains("dataset.relations") && (!is_folder || holds_a_graph(ArrayStore(options.path)));
  if ((!options.vertices.empty() || !options.relations.empty()) && !is_imported) return read_typed_tables(request);
  if (!is_folder && !options.path.empty()) open_file(options.path);  // for its message
  const bool names_edges = !options.edges.empty() || options.path.empty();

  const bool is_arrays = !names_edges && (is_folder ? holds_a_graph(ArrayStore(options.path))
                                                    : bare_name(options.path).extension() == ".npz");
  if (!is_arrays && (names_edges || !is_folder || !is_ogb(options.path)))
    return read_files(request, find_files(options, is_folder, request.asks_for_links()));

  if (!options.nodes.empty())
    throw InputError({options.path}, "this format has vertices of its own; leave dataset.nodes empty");
  RawDataset raw = is_arrays ? read_arrays(request, ArrayStore(options.path)) : read_ogb(request);
  if (!options.features.empty()) read_feature_file(options.features, request, raw);
  return raw;
}

}  // namespace

RawDataset read_raw(const ReadRequest& request) {
  RawDataset raw = read_any(request);
  const DatasetOptions& options = request.options;
  if (options.bipartite == Toggle::on && raw.format != "tables" && raw.format != "KONECT" && !raw.labels.are_settled &&
      !options.inherited.contains("dataset.bipartite"))
    spdlog::warn("dataset.bipartite is for tables of edges, and this format has one set of vertices");
  raw.edges.weighted = raw.edges.weighted && options.edge_weights;
  if (request.asks_for_links()) read_pair_files_by_id(options, raw);
  if (options.drop_unknown) {
    raw.edges = without_unknown(std::move(raw.edges));
    for (auto* lists : {&raw.links.positives, &raw.links.negatives}) {
      for (std::optional<EdgeList>& list : *lists) list = list ? std::optional(without_unknown(*list)) : std::nullopt;
    }
  }

  // With two sets of ids, messages that go one way would never reach the sources.
  const bool has_two_sets =
      raw.ids.size() > 0 && !raw.types.have_own_columns && raw.ids.name(0).starts_with(kSidePrefixes[0]);
  adopt_relations(request, raw);
  if ((options.undirected || (request.asks_for_links() && has_two_sets)) && !std::exchange(raw.has_reverses, true)) {
    raw.edges = with_reverses(std::move(raw.edges), count_of(raw.types.relations));
    if (!raw.types.relations.empty()) raw.types.add_reverses();
  }
  if (!request.trained.types.relations.empty() && raw.types.has_reverses != request.trained.types.has_reverses)
    throw InputError(
        {dataset_path(options)},
        "dataset.undirected adds a relation for each, and is not as it was in training; leave the key out");
  return raw;
}

}  // namespace graft
