#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "core/src/io/files.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/data/feature_sources.hpp"
#include "datasets/src/readers/readers.hpp"
#include "datasets/src/table/table.hpp"

/// The node-property folders of the Open Graph Benchmark.
namespace graft {
namespace {

namespace fs = std::filesystem;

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

RawDataset read_text_variant(const fs::path& raw_folder, bool allow_unknown) {
  const fs::path size_list = csv_path(raw_folder, "num-node-list");
  std::vector<double> sizes;
  for (Table table = open_table(size_list); table.next();) sizes.push_back(index_in(table, 0, kMaxVertices));
  const Index vertices = only_graph(sizes, size_list);

  EdgeSpool edges(csv_path(raw_folder, "edge").string());
  for (Table table = open_table(csv_path(raw_folder, "edge")); table.next();)
    edges.add({end_in(table, 0, vertices, allow_unknown), end_in(table, 1, vertices, allow_unknown)});
  RawDataset raw{"OGB", VertexIds(vertices), edges.list()};
  if (const fs::path path = csv_path(raw_folder, "node-feat"); is_there(path)) {
    auto rows = std::make_unique<Spool>(path.string());
    std::int64_t width = 0;
    for_each_row(path, false, [&](std::span<const float> row) {
      width = std::ssize(row);
      rows->append(std::as_bytes(row));
    });
    raw.features = spooled_features(std::move(rows), width);
  }

  if (!raw.features || raw.features->rows() != vertices) require_plausible(vertices, edges.size(), {size_list});
  if (const fs::path path = csv_path(raw_folder, "edge-feat"); is_there(path)) {
    if (raw.features)
      spdlog::warn("{}: the edges' features are not used, since the vertices have their own", path.string());
    if (!raw.features) raw.features = mean_of_edges(path, raw.edges, vertices);
  }

  if (const fs::path path = csv_path(raw_folder, "node-label"); is_there(path)) {
    raw.labels.origin = path.string();
    for_each_row(path, true, [&](std::span<const float> row) {
      raw.labels.width = std::ssize(row);
      raw.labels.values.insert(raw.labels.values.end(), row.begin(), row.end());
    });
    if (raw.labels.width == 0 || raw.labels.width > kMaxClasses ||
        std::ssize(raw.labels.values) != raw.labels.width * vertices)
      throw InputError(
          {path},
          fmt::format("it has not one row for each of the {} vertices; write nan for an unlabelled one", vertices));
  }
  return raw;
}

RawDataset read_binary_variant(const fs::path& raw_folder, bool allow_unknown) {
  const ArrayStore store(raw_folder / "data.npz");
  ArrayFile size_list = store.open("num_nodes_list");
  std::vector<double> sizes;
  for_each_value(size_list, [&](std::int64_t, double size) { sizes.push_back(size); });
  const Index vertices = only_graph(sizes, size_list.name());
  RawDataset raw{"OGB", VertexIds(vertices), array_edges(store, "edge_index", "", vertices, allow_unknown)};
  if (store.has("node_feat")) raw.features = array_features(store.open("node_feat"));
  if (!raw.features || raw.features->rows() != vertices)
    require_plausible(vertices, store.open("edge_index").size() / 2, {size_list.name()});
  if (const fs::path path = raw_folder / "node-label.npz"; is_there(path))
    raw.labels = array_labels(ArrayStore(path).open("node_label"), vertices, {});
  return raw;
}

std::vector<SplitBits> read_splits(const fs::path& folder, const DatasetOptions& options, Index vertices) {
  const std::vector<std::string> names = list_folder(folder);
  const bool gives_way = options.inherited.contains("dataset.split.pick") && names.size() == 1;
  const std::string pick = gives_way ? "" : options.split.pick;
  if (pick.empty() ? names.size() != 1 : std::ranges::count(names, pick) == 0)
    throw InputError({folder},
                     fmt::format("the splits here are {}; name one with dataset.split.pick", quote_some(names)));
  std::vector<SplitBits> splits(vertices);
  for (const Split split : kSplits) {
    Table table = open_table(
        csv_path(folder / (pick.empty() ? names.front() : pick), std::array{"train", "valid", "test"}[split]));
    while (table.next()) splits[index_in(table, 0, vertices)] |= bit_of(split);
  }
  return splits;
}

}  // namespace

bool is_ogb(const fs::path& folder) {
  const fs::path raw = folder / "raw";
  return is_there(csv_path(raw, "num-node-list")) || is_there(raw / "data.npz") || is_there(raw / "relations") ||
         is_there(raw / "edge_index_dict.npz");
}

RawDataset read_ogb(const ReadRequest& request) {
  const fs::path& folder = request.options.path;
  if (is_there(folder / "raw" / "relations") || is_there(folder / "raw" / "edge_index_dict.npz"))
    throw InputError({folder},
                     "this graph has several kinds of vertices or edges, and Graft takes one; export one relation");
  RawDataset raw = is_there(folder / "raw" / "data.npz")
                       ? read_binary_variant(folder / "raw", request.options.drop_unknown)
                       : read_text_variant(folder / "raw", request.options.drop_unknown);
  if (raw.labels.width > 0 && is_there(folder / "split"))
    raw.splits = read_splits(folder / "split", request.options, raw.ids.size());
  return raw;
}

}  // namespace graft
