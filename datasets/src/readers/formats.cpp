#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/src/io/files.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/data/feature_sources.hpp"
#include "datasets/src/readers/dataset_files.hpp"
#include "datasets/src/readers/edges/pair_tables.hpp"
#include "datasets/src/readers/load_dataset.hpp"
#include "datasets/src/readers/typed/typed_readers.hpp"
#include "datasets/src/readers/unused_input.hpp"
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
void require_ignored_columns(const DatasetOptions& options, const fs::path& where, const RawDataset& raw) {
  if (options.inherited.contains("dataset.columns.ignore")) return;
  for (const std::string& name : options.columns.ignore) {
    if (parse_integer(name) || std::ranges::count(raw.column_names, lower_case(name), lower_case) > 0) continue;
    throw InputError({where},
                     fmt::format("there is no column {} for dataset.columns.ignore; {}", quote(name),
                                 raw.column_names.empty() ? "no table has a header, so give its number from 1"
                                                          : "the headers have " + quote_some(raw.column_names)));
  }
}

void use_text_keys(const ReadRequest& request) {
  request.log->use({"text.separator", "text.decimal", "text.headers", "text.comments", "text.dates", "text.lists"});
}

RawDataset read_files(const ReadRequest& request, const DatasetFiles& files) {
  const DatasetOptions& options = request.options;
  request.log->use({"edges", "nodes"});
  use_text_keys(request);
  if (bare_name(files.edges).extension() == ".nt") return read_n_triples(files, request);
  RawDataset raw{.format = "tables", .is_from_tables = true};
  if (files.nodes.empty()) raw.unread_tables = files.unread_tables;
  if (!files.nodes.empty()) {
    ReadRequest of_vertices = request;
    if (request.asks_for_links()) of_vertices.options.columns.split = "";  // it is of the edges
    VertexTable table = read_vertex_table(files.nodes, of_vertices,
                                          files.features.empty() ? VertexTable::kAll : VertexTable::kBesideFeatures);
    raw.ids = std::move(table.ids);
    raw.ids_are_positions = table.ids_are_positions;
    raw.labels = std::move(table.labels);
    raw.splits = std::move(table.splits);
    report_unused_tables(files.unread_tables, !raw.splits.empty() || !files.splits.empty(), request);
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
  require_ignored_columns(options, files.nodes.empty() ? files.edges : files.nodes, raw);

  if (files.splits.empty()) return raw;
  if (raw.splits.empty()) {
    raw.splits = read_split_table(files.splits, options, raw.ids);
  } else if (options.columns.split.empty() && request.required != Requires::features) {
    throw InputError({files.splits},
                     "the table of vertices has a split too; set dataset.columns.split=none to take this one, or name "
                     "the column there to take that");
  }
  return raw;
}

/// For the formats that have no files of pairs beside them.
void read_pair_files_by_id(const ReadRequest& request, RawDataset& raw) {
  for (const Split split : kSplits) {
    request.log->use({kEdgesNames.at(split), kNegativesNames.at(split)});
    std::optional<EdgeList>& positives = raw.links.positives.at(split);
    std::optional<EdgeList>& negatives = raw.links.negatives.at(split);
    // A key counts before an array. The reader of a table of edges has read the files beside that.
    const auto is_unread = [&](const fs::path& path, const std::optional<EdgeList>& list) {
      return !path.empty() && path != raw.edges.name && (!list || list->name != path.string()) &&
             raw.format != "tables";
    };
    if (const fs::path& path = request.options.split_edges.at(split); is_unread(path, positives))
      positives = read_pairs(path, request, raw.ids, raw.types, &negatives);
    if (const fs::path& path = request.options.split_negatives.at(split); is_unread(path, negatives))
      negatives = read_pairs(path, request, raw.ids, raw.types);
  }
}

RawDataset read_any(const ReadRequest& request) {
  const DatasetOptions& options = request.options;
  if (!options.arrays.empty()) return read_arrays(request, {dataset_path(options), options.arrays});
  if (options.generate.vertices > 0) {
    request.log->use(
        {"generate.vertices", "generate.degree", "generate.features", "generate.classes", "generate.seed"});
    return generate_raw(options.generate);
  }
  std::error_code absent;
  const bool is_folder = fs::is_directory(options.path, absent);
  const bool is_imported =
      is_folder ? holds_a_graph(ArrayStore(options.path)) &&
                      (options.inherited.contains("dataset.relations") || ArrayStore(options.path).has("graft_version"))
                : options.inherited.contains("dataset.relations");
  if ((!options.vertices.empty() || !options.relations.empty()) && !is_imported) {
    use_text_keys(request);
    RawDataset raw = read_typed_tables(request);
    require_ignored_columns(options, options.path, raw);
    return raw;
  }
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

/// A table lists a tie once, whichever way the messages should go, where an array has the edges that its maker meant.
Undirected choose_direction(const ReadRequest& request, const RawDataset& raw) {
  if (request.options.undirected != Undirected::automatic) return request.options.undirected;
  if (raw.is_imported) return raw.direction;
  const bool is_listed =
      raw.is_from_tables ? raw.format != "Matrix Market" && raw.format != "NeutronStar" : raw.format == "OGB";
  return is_listed ? Undirected::messages : Undirected::off;
}

void add_reverses(const ReadRequest& request, RawDataset& raw) {
  const Undirected direction = raw.direction = choose_direction(request, raw);
  // With two sets of ids, messages that go one way would never reach the sources.
  const bool has_two_sets =
      raw.ids.size() > 0 && !raw.types.have_own_columns && raw.ids.name(0).starts_with(kSidePrefixes[0]);
  const bool is_undirected = direction == Undirected::on || (request.asks_for_links() && has_two_sets);
  raw.sends_both_ways = direction == Undirected::messages && !is_undirected && !raw.is_undirected &&
                        (raw.edges.is_typed || !is_symmetric(raw.edges));
  if (request.options.undirected == Undirected::automatic)
    request.log->choose(
        {"dataset.undirected", name_of(direction), raw.sends_both_ways ? "each edge carries messages both ways" : ""});

  if (raw.sends_both_ways && request.destination != ReadRequest::kModel) return;
  if (raw.sends_both_ways || (is_undirected && !std::exchange(raw.is_undirected, true))) {
    raw.edges = with_reverses(std::move(raw.edges), count_of(raw.types.relations));
    raw.edges.reverses_yield = raw.sends_both_ways;
    if (!raw.types.relations.empty()) raw.types.add_reverses();
  }
  if (!request.trained.types.relations.empty() && raw.types.has_reverses != request.trained.types.has_reverses)
    throw InputError(
        {dataset_path(request.options)},
        "dataset.undirected adds a relation for each, and is not as it was in training; leave the key out");
}

}  // namespace

RawDataset read_raw(const ReadRequest& request) {
  request.log->use(
      {"path", "task", "undirected", "normalize_features", "encode", "merge_weights", "drop_unknown", "text.spelling"});
  RawDataset raw = read_any(request);
  raw.edges.weighted = raw.edges.weighted && request.options.edge_weights;
  if (request.asks_for_links() || raw.labels.task == LabelKind::link) read_pair_files_by_id(request, raw);
  for (EdgeList* list : request.options.drop_unknown ? raw.edge_lists() : std::vector<EdgeList*>())
    *list = without_unknown(std::move(*list));
  adopt_relations(request, raw);
  add_reverses(request, raw);
  raw.log = *request.log;
  return raw;
}

}  // namespace graft
