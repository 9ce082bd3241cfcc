#include <spdlog/fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/src/io/byte_source.hpp"
#include "core/src/io/file_kind.hpp"
#include "core/src/util/phase_progress.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/data/feature_sources.hpp"
#include "datasets/src/encode/feature_checks.hpp"
#include "datasets/src/encode/label_texts.hpp"
#include "datasets/src/readers/labels/label_arrays.hpp"
#include "datasets/src/readers/readers.hpp"
#include "datasets/src/readers/unused_input.hpp"

/// The plain form, and the .npz layouts of gnn-benchmark and of the heterophilous graphs.
namespace graft {
namespace {

/// The names of the arrays.
struct Layout {
  const char* format;
  const char* edges;
  const char* features;
  const char* labels;
  const char* ids;
  const char* mask_ending;
};

constexpr Layout kPlain{"plain", "edge_index", "x", "y", "ids", ""};
constexpr Layout kHeterophilous{"heterophilous", "edges", "node_features", "node_labels", "ids", "s"};
constexpr Layout kGnnBenchmark{"gnn-benchmark", "adj", "attr_matrix", "labels", "node_names", ""};

std::vector<Index> read_indices(ArrayFile file, std::int64_t limit) {
  std::vector<Index> indices;
  for_each_value(file, [&](std::int64_t at, double value) {
    if (!is_index_below(value, limit))
      throw InputError({file.name()},
                       fmt::format("entry {} is {}, which is not in [0, {}); write the file again", at, value, limit));
    indices.push_back(static_cast<Index>(value));
  });
  return indices;
}

/// A SciPy CSR matrix whose arrays are named `prefix` and indptr, and so on; and its width.
std::pair<Csr, Index> read_scipy(const ArrayStore& store, const std::string& prefix, bool with_values) {
  const std::vector<Index> shape = read_indices(store.open(prefix + "shape"), kMaxVertices);
  const std::vector<Index> offsets = read_indices(store.open(prefix + "indptr"), kMaxVertices);
  Csr csr{{offsets.begin(), offsets.end()},
          read_indices(store.open(prefix + "indices"), shape.size() == 2 ? shape[1] : kMaxVertices)};
  if (with_values) {
    ArrayFile values = store.open(prefix + "data");
    for_each_value(values, [&](std::int64_t, double value) { csr.weights.push_back(static_cast<float>(value)); });
  }

  if (shape.size() != 2 || csr.rows() != shape[0] || offsets.front() != 0 || offsets.back() != csr.entries() ||
      !std::ranges::is_sorted(offsets) || (with_values && csr.weights.size() != csr.columns.size())) {
    throw InputError(
        {store.open(prefix + "indptr").name()},
        fmt::format("the arrays {}* do not form a CSR matrix; write them again from scipy.sparse.csr_matrix", prefix));
  }
  return {std::move(csr), shape[1]};
}

Index read_adjacency(const ArrayStore& store, const std::string& prefix, bool wants_weights, EdgeList& list) {
  const auto [adjacency, width] = read_scipy(store, prefix, wants_weights && store.has(prefix + "data"));
  const std::string name = store.open(prefix + "shape").name();
  if (std::ranges::any_of(adjacency.weights, [](float weight) { return weight != 1; })) {
    spdlog::warn(
        "{}: this layout's edges have no weights, so these values are not used; dataset.edge_weights=false silences "
        "this",
        store.open(prefix + "data").name());
  }

  if (width != adjacency.rows() || width == 0)
    throw InputError({name}, fmt::format("the shape is ({}, {}); an adjacency matrix is square, and not empty",
                                         adjacency.rows(), width));
  EdgeSpool edges(name);
  for (Index source = 0; source < adjacency.rows(); ++source) {
    for (const Index target : adjacency[source]) edges.add({source, target});
  }
  list = edges.list();
  return width;
}

/// For arrays without features: as many as there are labels or ids, or else as the edges name.
Index count_vertices(const ArrayStore& store, const Layout& layout) {
  for (const char* name : {layout.ids, layout.labels, "node_type"}) {
    if (!store.has(name) || (name == layout.labels && store.has("label_index"))) continue;
    const ArrayFile file = store.open(name);
    if (file.size() > 0 && file.size() <= kMaxVertices && !file.shape().empty())
      return static_cast<Index>(file.shape().front());
  }
  Index vertices = 0;
  if (store.has("num_nodes") && store.open("num_nodes").size() == 1) {
    double count = 0;
    store.open("num_nodes").read(0, std::span(&count, 1));
    if (is_index_below(count, kMaxVertices)) vertices = static_cast<Index>(count);
  }
  for (const char* name : {layout.edges, kEdgesNames[kTrain], kEdgesNames[kValidation], kEdgesNames[kTest],
                           kNegativesNames[kTrain], kNegativesNames[kValidation], kNegativesNames[kTest]}) {
    if (!store.has(name)) continue;
    array_edges(store, name, "", kMaxVertices, false).scan([&](std::span<Edge> slice) {
      for (const Edge& edge : slice) vertices = std::max({vertices, edge.source + 1, edge.target + 1});
    });
  }
  require_plausible(vertices, store.open(layout.edges).size() / 2, {store.open(layout.edges).name()});
  return vertices;
}

VertexIds read_ids(ArrayFile file, Index vertices) {
  if (file.size() != vertices) reject_shape(file, vertices, "one id");
  VertexIds ids;
  for (const std::string& id : file.read_text()) {
    const Index row = ids.size();
    if (ids.add(id) != row)
      throw InputError({file.name()},
                       fmt::format("row {} repeats the id {}; give each vertex its own", row, quote(id)));
  }
  return ids;
}

void check_version(ArrayFile file) {
  const std::vector<std::string> texts = file.read_text();
  const std::int64_t version = texts.size() == 1 ? parse_integer(texts.front()).value_or(0) : 0;
  if (version >= 1 && version <= kPlainVersion) return;
  throw InputError({file.name()}, later_format_text(quote_some(texts), kPlainVersion));
}

std::optional<LabelKind> read_task(ArrayFile file) {
  const std::vector<std::string> texts = file.read_text();
  const auto* const found = std::ranges::find(kLabelKindNames, texts.size() == 1 ? texts.front() : "");
  if (found == kLabelKindNames.end())
    throw InputError({file.name()}, fmt::format("it holds {}; expected multiclass, multilabel, regression or link",
                                                quote_some(texts)));
  return static_cast<LabelKind>(found - kLabelKindNames.data());
}

[[noreturn]] void refuse_without_graph(const ArrayStore& store) {
  if (store.is_in_memory()) store.open(kPlain.edges);              // for its message
  for (const std::string& name : store.names()) store.open(name);  // which names a pickle as such
  throw InputError({store.path()},
                   fmt::format("edge_index.npy is missing, and no other layout of arrays fits (found: {}); save the "
                               "graph with numpy.savez(FILE, edge_index=..., x=..., y=...)",
                               quote_some(store.names())));
}

FeatureColumns read_edge_attr(const ArrayStore& store) {
  ArrayFile file = store.open("edge_attr");
  const std::int64_t edges = store.open(kPlain.edges).size() / 2;
  const std::size_t dimensions = file.shape().size();
  if (dimensions == 0 || dimensions > 2 || file.shape().front() != edges || file.type().is_text()) {
    spdlog::warn("{}: not used, since it has the shape {} and not a row of numbers for each of the {} edges",
                 file.name(), file.shape_text(), edges);
  } else if (file.size() > 0) {
    return {.values = array_features(std::move(file)), .are_flat = dimensions == 1};
  }
  return {};
}

/// The marks that an import leaves.
Origin origin_of(const ArrayStore& store, const Layout& layout) {
  Origin origin{.format = layout.format,
                .is_from_tables = store.has("from_tables"),
                .is_imported = store.has("graft_version"),
                .direction = store.has("both_ways") ? Undirected::messages : Undirected::off,
                .is_undirected = store.has("undirected")};
  if (store.has("encodings")) {
    ArrayFile file = store.open("encodings");
    origin.imported = encodings_from_json(fmt::to_string(fmt::join(file.read_text(), "")), {file.name()});
  }
  return origin;
}

FeatureColumns read_features(const ArrayStore& store, const Layout& layout) {
  FeatureColumns features;
  if (store.has("feature_names")) features.names = store.open("feature_names").read_text();
  if (const auto attributes = &layout == &kGnnBenchmark ? scipy_prefix(store, "attr") : std::nullopt) {
    auto [rows, width] = read_scipy(store, *attributes, true);
    features.values = sparse_features(store.open(*attributes + "data").name(), std::move(rows), width);
  } else if (&layout == &kPlain && !store.has(layout.features) && store.has("x_indptr")) {
    features.values = csr_array_features(store);
  } else if (store.has(layout.features)) {
    features.values = array_features(store.open(layout.features));
    features.are_plain = &layout == &kPlain && !store.is_in_memory();
    warn_of_rounding(store.open(layout.features), features.names);
  }
  return features;
}

LabelTable read_label_arrays(const ArrayStore& store, const Layout& layout, const ReadRequest& request,
                             Index vertices) {
  Subjects subjects = read_subject_arrays(store, vertices, vertices);
  const Index rows = subjects.size() > 0 ? subjects.size() : vertices;
  RawLabels labels = array_labels(store.open(layout.labels), rows, request);
  labels.are_settled = store.has("graft_version");
  if (store.has("class_names") && labels.names.empty()) labels.names = store.open("class_names").read_text();
  if (store.has("task")) labels.task = read_task(store.open("task"));
  return {std::move(labels), read_masks(store, layout.mask_ending, request, rows), 0, std::move(subjects)};
}

Tables read_arrays(const ReadRequest& request, const ArrayStore& store) {
  const DatasetOptions& options = request.options;
  if (store.has("graft_version")) check_version(store.open("graft_version"));
  if (!holds_a_graph(store)) refuse_without_graph(store);
  const bool is_plain = store.has(kPlain.edges);
  const std::optional<std::string> adjacency = is_plain ? std::nullopt : scipy_prefix(store, kGnnBenchmark.edges);
  const Layout& layout = is_plain ? kPlain : (adjacency ? kGnnBenchmark : kHeterophilous);

  Tables tables = Tables::plain(origin_of(store, layout));
  VertexTable& vertices = tables.vertex_table();
  RelationTable& relation = tables.edge_table();
  if (is_plain && store.has("edge_attr") && request.reads_edge_features()) relation.features = read_edge_attr(store);
  vertices.features = read_features(store, layout);

  Index count = 0;
  if (adjacency) {
    count = read_adjacency(store, *adjacency, options.edge_weights, relation.edges);
  } else {
    count =
        vertices.features.values ? static_cast<Index>(vertices.features.values->rows()) : count_vertices(store, layout);
    relation.edges = array_edges(store, layout.edges, "edge_weight", count, options.drop_unknown);
  }
  vertices.ids = store.has(layout.ids) ? read_ids(store.open(layout.ids), count) : VertexIds(count);
  vertices.ids_are_positions = !store.has(layout.ids) && !tables.origin.is_from_tables;

  relation.links.were_split_by_time = store.has("split_by_time");
  const bool has_links =
      request.asks_for_links() || (!options.task && !store.has(layout.labels) && has_pair_arrays(store));
  if (has_links) {
    tables.labels.labels.task = LabelKind::link;
    read_pair_arrays(
        store, [&](const char* name) { return array_edges(store, name, "", count, options.drop_unknown); },
        relation.links);
  }
  if (is_plain) read_type_arrays(store, tables);
  if (!has_links && request.options.labels.file.empty() &&
      (store.has(layout.labels) || request.required == Requires::labels))
    tables.labels = read_label_arrays(store, layout, request, count);
  tables.origin.is_dated = is_plain && (request.dates_labels || dates_labels(store, request));
  if (tables.origin.is_dated) {
    vertices.times = read_time_array(store, "node_time", count);
    if (store.has("times_are_dates")) request.log->time_forms.add(true, "the import", {store.path()});
  }

  if (tables.origin.is_dated || (has_links && relation.links.were_split_by_time))
    relation.links.times = read_time_array(store, "edge_time", store.open(kPlain.edges).size() / 2);

  std::vector<std::string> unknown = report_unused_arrays(store, request);
  if (is_plain) tables.origin.unknown_arrays = std::move(unknown);
  return tables;
}

bool names_arrays(const DatasetOptions& options) {
  if (!options.arrays.empty()) return true;
  if (!options.edges.empty() || options.path.empty()) return false;
  std::error_code absent;
  return std::filesystem::is_directory(options.path, absent) ? holds_a_graph(ArrayStore(options.path))
                                                             : bare_name(options.path).extension() == ".npz";
}

}  // namespace

Format arrays_format() {
  const auto read = [](const ReadRequest& request, const DatasetFiles& /*none*/) {
    const DatasetOptions& options = request.options;
    if (!options.arrays.empty()) return read_arrays(request, {dataset_path(options), options.arrays});
    if (std::error_code absent; !std::filesystem::is_directory(options.path, absent))
      open_file(options.path);  // for its message
    return read_whole_dataset(request, [&] { return read_arrays(request, ArrayStore(options.path)); });
  };
  return {.recognizes = names_arrays, .read = read};
}

}  // namespace graft
