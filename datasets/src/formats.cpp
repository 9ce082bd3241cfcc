#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <set>

#include <graft/core/files.hpp>
#include <graft/core/text.hpp>

#include "feature_sources.hpp"
#include "readers.hpp"
#include "text_file.hpp"

/// Tells the formats apart, and finds the files of those that have several.
namespace graft {
namespace {

namespace fs = std::filesystem;

enum Role : std::uint8_t { kEdges, kNodes, kFeatures, kSplitTable, kUnnamed, kOther };

Role role_of(const fs::path& file) {
  const fs::path name = bare_name(file);
  const std::string stem = name.stem();
  const std::string ending = name.extension();
  const auto is = [&](const std::set<std::string>& endings) { return endings.contains(ending); };
  const auto is_called = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](std::string_view word) {
      return stem == word ||
             (stem.ends_with(word) &&
              std::string_view("_-. ").find(stem[stem.size() - word.size() - 1]) != std::string_view::npos);
    });
  };
  if (is({".cites", ".edges", ".edgelist", ".el", ".edge", ".graph", ".mgraph", ".metis", ".mtx"})) return kEdges;
  if (is({".content", ".labeltable"})) return kNodes;
  if (stem.find("edge") != std::string::npos && is_called({"features"})) return kOther;
  if (is({".featuretable"}) || (is({".npy", ".json"}) && is_called({"features", "x"}))) return kFeatures;
  if (is({".mask"})) return kSplitTable;
  if (!is({".csv", ".tsv", ".txt", ".tab", ".dat"}) || is_called({"readme", "citing"}) || stem.starts_with("license"))
    return kOther;
  if (is_called({"edges", "edgelist", "edge_list", "links"})) return kEdges;
  if (is_called({"nodes", "vertices", "target"})) return kNodes;
  if (is_called({"split", "splits"})) return kSplitTable;
  return is_called({"features"}) ? kFeatures : kUnnamed;
}

/// The file of a role: the one that `key` names, or else the only one among `found`.
fs::path choose(const fs::path& given, const std::string& key, const fs::path& folder, std::vector<std::string> found,
                Role role) {
  if (!given.empty()) {
    // A bare name starts at the configuration's folder or the working directory, and may mean the dataset's folder.
    std::error_code absent;
    const bool may_be_bare = given.parent_path() == fs::current_path(absent) ||
                             !folder.lexically_relative(given.parent_path()).string().starts_with("..");
    return may_be_bare && !fs::exists(given, absent) && fs::exists(folder / given.filename(), absent)
               ? folder / given.filename()
               : given;
  }
  std::erase_if(found, [&](const std::string& name) { return role_of(name) != role; });
  if (found.size() > 1)
    throw InputError({folder}, fmt::format("it has {}; keep one, or name one with {}", quote_some(found), key));
  return found.empty() ? fs::path() : folder / found.front();
}

struct Files {
  fs::path edges;
  fs::path nodes;
  fs::path features;
  fs::path splits;
};

Files find_files(const DatasetOptions& options, bool is_folder) {
  const fs::path folder = is_folder ? options.path : options.path.parent_path();
  std::vector<std::string> names;
  if (is_folder) names = list_folder(folder);
  Files given{options.edges, options.nodes, options.features};
  if (!is_folder && !options.path.empty()) {
    // One file of LINQS or NeutronStar brings in the others of its name.
    const std::string ending = bare_name(options.path).extension();
    const auto family = [](const std::string& name) { return name.substr(0, name.find('.')); };
    if (ending == ".cites" || ending == ".content" || ending == ".edge") names = list_folder(folder);
    std::erase_if(names, [&](const std::string& name) { return family(name) != family(options.path.filename()); });
    (role_of(options.path) == kNodes || !given.edges.empty() ? given.nodes : given.edges) = options.path;
  }
  Files files{choose(given.edges, "dataset.edges", folder, names, kEdges),
              choose(given.nodes, "dataset.nodes", folder, names, kNodes),
              choose(given.features, "dataset.features", folder, names, kFeatures),
              choose({}, "dataset.path", folder, names, kSplitTable)};
  if (files.edges.empty() && files.nodes.empty()) files.edges = choose({}, "dataset.edges", folder, names, kUnnamed);
  if (files.edges.empty()) {
    throw InputError({options.path}, fmt::format("there are no edges here (found: {}); add edges.csv or "
                                                 "edge_index.npy, or name their file with dataset.edges",
                                                 quote_some(names)));
  }
  return files;
}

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

RawDataset read_files(const ReadRequest& request, const Files& files) {
  const DatasetOptions& options = request.options;
  RawDataset raw{.format = "tables"};
  if (!files.nodes.empty()) {
    VertexTable table = read_vertex_table(files.nodes, request,
                                          files.features.empty() ? VertexTable::kAll : VertexTable::kBesideFeatures);
    raw.ids = std::move(table.ids);
    raw.labels = std::move(table.labels);
    raw.splits = std::move(table.splits);
    raw.feature_names = std::move(table.feature_names);
    if (table.width > 0) raw.features = spooled_features(std::move(table.features), table.width);
  }
  if (!files.features.empty()) {
    if (raw.features)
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
    raw.edges = read_edge_table(files.edges, options, raw.ids);
  }
  if (!files.splits.empty() && raw.splits.empty()) raw.splits = read_split_table(files.splits, options, raw.ids);
  return raw;
}

RawDataset read_any(const ReadRequest& request) {
  const DatasetOptions& options = request.options;
  if (options.generate.vertices > 0) return generate_raw(options.generate);
  std::error_code absent;
  const bool is_folder = fs::is_directory(options.path, absent);
  if (!is_folder && !options.path.empty()) open_file(options.path);  // for its message
  const bool names_edges = !options.edges.empty();

  const bool is_arrays = !names_edges && (is_folder ? holds_a_graph(ArrayStore(options.path))
                                                    : bare_name(options.path).extension() == ".npz");
  if (!is_arrays && (names_edges || !is_folder || !is_ogb(options.path)))
    return read_files(request, find_files(options, is_folder));

  if (!options.nodes.empty())
    throw InputError({options.path}, "this format has vertices of its own; leave dataset.nodes empty");
  RawDataset raw = is_arrays ? read_arrays(request, options.path) : read_ogb(request);
  if (!options.features.empty()) read_feature_file(options.features, request, raw);
  return raw;
}

}  // namespace

RawDataset read_raw(const ReadRequest& request) {
  RawDataset raw = read_any(request);
  raw.edges.weighted = raw.edges.weighted && request.options.edge_weights;
  if (request.options.drop_unknown) raw.edges = without_unknown(std::move(raw.edges));
  if (request.options.undirected && !std::exchange(raw.has_reverses, true))
    raw.edges = with_reverses(std::move(raw.edges));
  return raw;
}

}  // namespace graft
