#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/src/config/override_text.hpp"
#include "core/src/io/files.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/data/feature_sources.hpp"
#include "datasets/src/readers/readers.hpp"
#include "datasets/src/table/table.hpp"

/// The node-property folders of the Open Graph Benchmark.
namespace graft {
namespace {

namespace fs = std::filesystem;

constexpr std::array kSplitNames{"train", "valid", "test"};

fs::path csv_path(const fs::path& folder, const std::string& name) {
  const fs::path unpacked = folder / (name + ".csv");
  std::error_code absent;
  return fs::exists(unpacked, absent) ? unpacked : folder / (name + ".csv.gz");
}

bool is_there(const fs::path& path) {
  std::error_code absent;
  return fs::exists(path, absent);
}

Table open_table(const fs::path& path) {
  return {path, {{.separator = Separator::comma, .decimal = DecimalMark::point}, Table::kAbsent}};
}

Index index_in(Table& table, std::size_t column, std::int64_t limit) {
  if (column >= table.width()) throw InputError(table.where(), "expected a source and a target");
  const auto value = table.try_number(column);
  if (!value || !is_index_below(*value, limit))
    table.reject(column, fmt::format("expected a whole number in [0, {})", limit));
  return static_cast<Index>(*value);
}

Index end_in(Table& table, std::size_t column, Index vertices, bool allow_unknown) {
  const Index vertex = index_in(table, column, kMaxVertices);
  if (vertex >= vertices && !allow_unknown)
    table.reject(column, fmt::format("expected a vertex below {}, or {}", vertices, kDropRemedy));
  return vertex < vertices ? vertex : kUnknownVertex;
}

Index only_graph(std::span<const double> sizes, const fs::path& origin) {
  if (sizes.size() != 1) {
    throw InputError(
        {origin},
        fmt::format(
            "it lists {} graphs, as a set for graph classification does; Graft predicts the vertices of one graph, "
            "so use a node-property set (ogbn-*)",
            sizes.size()));
  }
  if (!is_index_below(sizes.front() - 1, kMaxVertices))
    throw InputError({origin},
                     fmt::format("the number of vertices is {}; expected 1 to {}", sizes.front(), kMaxVertices));
  return static_cast<Index>(sizes.front());
}

/// Calls `visit` with each row's numbers. An empty cell is NaN if `may_be_empty`.
void for_each_row(const fs::path& path, bool may_be_empty, const std::function<void(std::span<const float>)>& visit) {
  Table table = open_table(path);
  std::vector<float> values(table.width());
  while (table.next()) {
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = may_be_empty && marks_no_value(table.cell(i)) ? NAN : table.number(i, "download the set again");
    visit(values);
  }
}

/// For sets such as ogbn-proteins, whose features are on the edges: each vertex gets the mean over its edges.
std::shared_ptr<FeatureSource> mean_of_edges(const fs::path& path, const EdgeList& edges, Index vertices) {
  Table table = open_table(path);
  const std::size_t width = table.width();
  std::vector<double> sums(vertices * width);
  std::vector<Index> degrees(vertices);
  const auto mismatch = [&] { return InputError({path}, "it has not one row for each edge; download the set again"); };
  edges.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice) {
      if (!table.next()) throw mismatch();
      if (edge.has_unknown_end()) continue;
      ++degrees[edge.source];
      ++degrees[edge.target];
      for (std::size_t i = 0; i < width; ++i) {
        const float value = table.number(i, "download the set again");
        for (const Index end : {edge.source, edge.target}) sums[(end * width) + i] += value;
      }
    }
  });

  if (table.next()) throw mismatch();
  auto rows = std::make_unique<Spool>(path.string());
  for (std::size_t at = 0; at < sums.size(); ++at) {
    const auto mean = static_cast<float>(sums[at] / std::max(1, degrees[at / width]));
    rows->append(std::as_bytes(std::span(&mean, 1)));
  }
  return spooled_features(std::move(rows), static_cast<std::int64_t>(width));
}

EdgeSpool read_edges(const fs::path& path, Index sources, Index targets, bool allow_unknown) {
  EdgeSpool edges(path.string());
  for (Table table = open_table(path); table.next();)
    edges.add({end_in(table, 0, sources, allow_unknown), end_in(table, 1, targets, allow_unknown)});
  return edges;
}

std::shared_ptr<FeatureSource> read_features_if_any(const fs::path& path) {
  if (!is_there(path)) return nullptr;
  auto rows = std::make_unique<Spool>(path.string());
  std::int64_t width = 0;
  for_each_row(path, false, [&](std::span<const float> row) {
    width = std::ssize(row);
    rows->append(std::as_bytes(row));
  });
  return spooled_features(std::move(rows), width);
}

RawLabels read_labels_if_any(const fs::path& path, Index vertices) {
  if (!is_there(path)) return {};
  RawLabels labels{path.string()};
  for_each_row(path, true, [&](std::span<const float> row) {
    labels.width = std::ssize(row);
    labels.values.insert(labels.values.end(), row.begin(), row.end());
  });
  if (labels.width == 0 || labels.width > kMaxClasses || std::ssize(labels.values) != labels.width * vertices)
    throw InputError(
        {path},
        fmt::format("it has not one row for each of the {} vertices; write nan for an unlabelled one", vertices));
  return labels;
}

Origin ogb_origin() { return {.format = "OGB", .direction = Undirected::messages}; }

Tables plain_tables(Index vertices, EdgeList edges) {
  return {ogb_origin(), {{.ids = VertexIds(vertices)}}, {{.edges = std::move(edges)}}};
}

Tables read_text_variant(const fs::path& raw_folder, bool allow_unknown) {
  const fs::path size_list = csv_path(raw_folder, "num-node-list");
  std::vector<double> sizes;
  for (Table table = open_table(size_list); table.next();) sizes.push_back(index_in(table, 0, kMaxVertices));
  const Index vertices = only_graph(sizes, size_list);

  const EdgeSpool edges = read_edges(csv_path(raw_folder, "edge"), vertices, vertices, allow_unknown);
  Tables tables = plain_tables(vertices, edges.list());
  std::shared_ptr<FeatureSource>& features = tables.vertex_table().features.values;
  features = read_features_if_any(csv_path(raw_folder, "node-feat"));
  if (!features || features->rows() != vertices) require_plausible(vertices, edges.size(), {size_list});
  if (const fs::path path = csv_path(raw_folder, "edge-feat"); is_there(path)) {
    if (features)
      spdlog::warn("{}: the edges' features are not used, since the vertices have their own", path.string());
    if (!features) features = mean_of_edges(path, tables.edge_table().edges, vertices);
  }

  tables.labels.labels = read_labels_if_any(csv_path(raw_folder, "node-label"), vertices);
  return tables;
}

Tables read_binary_variant(const fs::path& raw_folder, bool allow_unknown) {
  const ArrayStore store(raw_folder / "data.npz");
  ArrayFile size_list = store.open("num_nodes_list");
  std::vector<double> sizes;
  for_each_value(size_list, [&](std::int64_t, double size) { sizes.push_back(size); });
  const Index vertices = only_graph(sizes, size_list.name());
  Tables tables = plain_tables(vertices, array_edges(store, "edge_index", "", vertices, allow_unknown));
  std::shared_ptr<FeatureSource>& features = tables.vertex_table().features.values;
  if (store.has("node_feat")) features = array_features(store.open("node_feat"));
  if (!features || features->rows() != vertices)
    require_plausible(vertices, store.open("edge_index").size() / 2, {size_list.name()});
  if (const fs::path path = raw_folder / "node-label.npz"; is_there(path))
    tables.labels.labels = array_labels(ArrayStore(path).open("node_label"), vertices, {});
  return tables;
}

std::vector<SplitBits> read_splits(const fs::path& folder, const DatasetOptions& options, Index vertices,
                                   const std::string& type) {
  const std::vector<std::string> names = list_folder(folder);
  const bool gives_way = options.inherited.contains("dataset.split.pick") && names.size() == 1;
  const std::string pick = gives_way ? "" : options.split.pick;
  if (pick.empty() ? names.size() != 1 : std::ranges::count(names, pick) == 0)
    throw InputError({folder},
                     fmt::format("the splits here are {}; name one with dataset.split.pick", quote_some(names)));
  std::vector<SplitBits> splits(vertices);
  for (const Split split : kSplits) {
    Table table = open_table(csv_path(folder / (pick.empty() ? names.front() : pick) / type, kSplitNames.at(split)));
    while (table.next()) splits[index_in(table, 0, vertices)] |= bit_of(split);
  }
  return splits;
}

Tables read_types_as_text(const fs::path& raw_folder) {
  Table table(csv_path(raw_folder, "num-node-dict"), {{.separator = Separator::comma}, Table::kPresent});
  if (!table.next()) throw InputError({table.path()}, "it has no row of counts; download the set again");
  std::map<std::string, Index> counts;
  for (std::size_t column = 0; const std::string& name : table.header())
    counts[name] = index_in(table, column++, kMaxVertices);

  Tables tables{ogb_origin()};
  for (const auto& [name, vertices] : counts) {
    // Not one nested initializer: GCC destroys its inner part twice if a later member throws.
    VertexTable& type = tables.vertices.emplace_back(name, VertexIds(vertices));
    type.features.values = read_features_if_any(csv_path(raw_folder / "node-feat" / name, "node-feat"));
    tables.add_labels({read_labels_if_any(csv_path(raw_folder / "node-label" / name, "node-label"), vertices)},
                      {raw_folder});
  }
  return tables;
}

Tables read_types_as_arrays(const fs::path& raw_folder) {
  const auto array_in = [&](const char* file, const std::string& name) -> std::optional<ArrayFile> {
    if (!is_there(raw_folder / file) || !ArrayStore(raw_folder / file).has(name)) return {};
    return ArrayStore(raw_folder / file).open(name);
  };
  const ArrayStore counts(raw_folder / "num_nodes_dict.npz");
  std::vector<std::string> names = counts.names();
  std::ranges::sort(names);
  Tables tables{ogb_origin()};
  for (const std::string& name : names) {
    ArrayFile count = counts.open(name);
    std::vector<double> sizes;
    for_each_value(count, [&](std::int64_t, double size) { sizes.push_back(size); });
    VertexTable& type = tables.vertices.emplace_back(name, VertexIds(only_graph(sizes, count.name())));
    if (auto features = array_in("node_feat.npz", name)) type.features.values = array_features(std::move(*features));
    if (auto labels = array_in("node-label.npz", name))
      tables.add_labels({array_labels(std::move(*labels), type.ids.size(), {})}, {raw_folder});
  }
  return tables;
}

/// `name` is SOURCE___RELATION___TARGET.
Relation relation_called(const std::string& name, std::span<const VertexTable> types, const Location& where) {
  constexpr std::string_view kJoint = "___";
  const std::size_t first = name.find(kJoint);
  const std::size_t last = name.rfind(kJoint);
  const auto type_called = [&](const std::string& type) {
    const auto found = std::ranges::find(types, type, &VertexTable::type);
    if (first == last || found == types.end())
      throw InputError(
          where, fmt::format("the relation {} is not between two of its types; download the set again", quote(name)));
    return static_cast<Index>(found - types.begin());
  };
  return {name, type_called(name.substr(0, first)), type_called(name.substr(last + kJoint.size()))};
}

/// A link set has its split in pickles, which Graft never opens. A split drawn in its place would not be the
/// benchmark's.
void refuse_pickled_split(const DatasetOptions& options) {
  if (!is_there(options.path / "split") || !options.split_edges[kTest].empty()) return;
  for (const std::string& name : list_folder(options.path / "split")) {
    const fs::path folder = options.path / "split" / name;
    if (!is_there(folder / "test.pt")) continue;
    constexpr const char* kConversion =
        "import sys, numpy, torch; [numpy.savetxt(f\"{sys.argv[1]}/{s}_{k}.csv\", numpy.asarray(v), \"%d\", \",\") for "
        "s in (\"train\", \"valid\", \"test\") "
        "for k, v in torch.load(f\"{sys.argv[1]}/{s}.pt\", weights_only=False).items() if k.startswith(\"edge\")]";
    std::string keys;
    for (const Split split : kSplits)
      keys += " " + override_text(std::string("dataset.") + kEdgesNames.at(split),
                                  {folder / (std::string(kSplitNames.at(split)) + "_edge.csv")});
    throw InputError({folder},
                     fmt::format("this split is in Python pickles, which Graft never opens. If you trust them, convert "
                                 "them with: python -c {} {} ; then set{} , and dataset.val_negatives and "
                                 "dataset.test_negatives to any files that end in _neg.csv",
                                 shell_word(kConversion), shell_word(folder.string()), keys));
  }
}

Tables read_typed_variant(const DatasetOptions& options) {
  const fs::path raw_folder = options.path / "raw";
  const bool is_text = is_there(raw_folder / "relations");
  const fs::path edges = raw_folder / (is_text ? "relations" : "edge_index_dict.npz");
  Tables tables = is_text ? read_types_as_text(raw_folder) : read_types_as_arrays(raw_folder);
  const std::vector<VertexTable>& types = tables.vertices;

  std::vector<std::string> names = is_text ? list_folder(edges) : ArrayStore(edges).names();
  std::ranges::sort(names);

  std::int64_t count = 0;
  for (const std::string& name : names) {
    const Relation relation = relation_called(name, types, {edges});
    const Index sources = types[relation.source].ids.size();
    const Index targets = types[relation.target].ids.size();
    const EdgeList list = is_text ? read_edges(csv_path(edges / name, "edge"), sources, targets, false).list()
                                  : array_edges_between(ArrayStore(edges), name, sources, targets);
    list.scan([&](std::span<Edge> slice) { count += std::ssize(slice); });
    tables.relations.push_back({relation, list});
  }

  for (const VertexTable& type : types) {
    if (!type.features.values || type.features.values->rows() != type.ids.size())
      require_plausible(type.ids.size(), count, {raw_folder});
  }
  return tables;
}

bool is_ogb(const DatasetOptions& options) {
  if (!options.edges.empty() || options.path.empty()) return false;
  const fs::path data = options.path / "raw";
  return is_there(csv_path(data, "num-node-list")) || is_there(data / "data.npz") || is_there(data / "relations") ||
         is_there(data / "edge_index_dict.npz");
}

Tables read_ogb(const ReadRequest& request) {
  const fs::path& folder = request.options.path;
  if (is_there(folder / "split")) request.log->use({"split.pick"});
  if (request.asks_for_links() && request.required != Requires::features) refuse_pickled_split(request.options);
  const auto read_variant = [&] {
    if (is_there(folder / "raw" / "relations") || is_there(folder / "raw" / "edge_index_dict.npz"))
      return read_typed_variant(request.options);
    return (is_there(folder / "raw" / "data.npz") ? read_binary_variant : read_text_variant)(
        folder / "raw", request.options.drop_unknown);
  };
  Tables tables = read_variant();
  if (tables.labels.labels.width > 0 && is_there(folder / "split")) {
    const VertexTable& labelled = tables.vertices[tables.labels.type];
    tables.labels.splits = read_splits(folder / "split", request.options, labelled.ids.size(), labelled.type);
  }
  return tables;
}

}  // namespace

Format ogb_format() {
  const auto read = [](const ReadRequest& request, const DatasetFiles& /*none*/) {
    return read_whole_dataset(request, [&] { return read_ogb(request); });
  };
  return {.recognizes = is_ogb, .read = read};
}

}  // namespace graft
