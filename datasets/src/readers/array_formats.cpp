#include <spdlog/fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/src/util/phase_progress.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/data/feature_sources.hpp"
#include "datasets/src/encode/feature_checks.hpp"
#include "datasets/src/encode/label_texts.hpp"
#include "datasets/src/readers/typed/typed_readers.hpp"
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

[[noreturn]] void reject_shape(const ArrayFile& file, Index vertices, const std::string& meaning) {
  throw InputError({file.name()}, fmt::format("the shape is {} but there are {} vertices; give {} for each",
                                              file.shape_text(), vertices, meaning));
}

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

/// What the names of a SciPy matrix's arrays start with. The layout's versions differ in that.
std::optional<std::string> scipy_prefix(const ArrayStore& store, const std::string& matrix) {
  for (const char* joint : {"_", ".", "_matrix.", "_matrix_"}) {
    if (store.has(matrix + joint + "indptr")) return matrix + joint;
  }
  return {};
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

Index read_adjacency(const ArrayStore& store, const std::string& prefix, bool wants_weights, RawDataset& raw) {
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
  raw.edges = edges.list();
  return width;
}

/// For arrays without features: as many as there are labels or ids, or else as the edges name.
Index count_vertices(const ArrayStore& store, const Layout& layout) {
  for (const char* name : {layout.ids, layout.labels, "node_type"}) {
    if (!store.has(name)) continue;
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

/// One mask, or several side by side of which the user picks one.
void read_mask(ArrayFile file, Split split, const DatasetOptions& options, std::vector<SplitBits>& splits) {
  const Index vertices = count_of(splits);
  const auto& shape = file.shape();
  if (shape.empty() || shape.size() > 2 || file.size() == 0 || (shape.front() != vertices && shape.back() != vertices))
    reject_shape(file, vertices, "one true or false");
  const std::int64_t masks = file.size() / vertices;
  const std::string& pick = options.split.pick;
  const bool gives_way = masks == 1 && options.inherited.contains("dataset.split.pick");
  const std::int64_t wanted = pick.empty() || gives_way ? 0 : parse_integer(pick).value_or(-1);
  if (wanted < 0 || wanted >= masks)
    throw InputError({file.name()},
                     fmt::format("dataset.split.pick is {}; expected a number from 0 to {}", quote(pick), masks - 1));
  const bool interleaved = (shape.back() != vertices) != file.column_major();
  for_each_value(file, [&](std::int64_t at, double value) {
    const std::int64_t row = interleaved ? at / masks : at % vertices;
    if (value != 0 && value != 1)
      throw InputError({file.name()},
                       fmt::format("row {} is {}; a mask holds true and false, or 1 and 0, not ids", row, value));
    if (value == 1 && (interleaved ? at % masks : at / vertices) == wanted) splits[row] |= bit_of(split);
  });
}

std::vector<SplitBits> read_masks(const ArrayStore& store, const Layout& layout, const ReadRequest& request,
                                  Index vertices) {
  const auto name_of_mask = [&](Split split) { return fmt::format("{}{}", kMaskNames[split], layout.mask_ending); };
  if (std::ranges::none_of(kSplits, [&](Split split) { return store.has(name_of_mask(split)); })) {
    for (const char* name : {"train_idx", "train_index", "idx_train"}) {
      if (store.has(name))
        throw InputError({store.open(name).name()},
                         "a split is given as masks; save train_mask, val_mask and test_mask in its place");
    }
    return {};
  }

  std::vector<SplitBits> splits(vertices);
  for (const Split split : kSplits) {
    if (split == kTrain || store.has(name_of_mask(split))) {
      request.log->use({"split.pick"});
      read_mask(store.open(name_of_mask(split)), split, request.options, splits);
    } else if (request.required == Requires::labels) {
      spdlog::warn("the dataset has no array named {}, so that split is not measured", name_of_mask(split));
    }
  }
  return splits;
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

bool has_pairs(const ArrayStore& store) {
  return std::ranges::any_of(kEdgesNames, [&](const char* name) { return store.has(name); });
}

void read_pair_arrays(const ArrayStore& store, const DatasetOptions& options, RawDataset& raw) {
  const auto read = [&](const char* name) -> std::optional<EdgeList> {
    if (!store.has(name)) return {};
    return array_edges(store, name, "", raw.ids.size(), options.drop_unknown);
  };
  raw.labels.task = LabelKind::link;
  for (const Split split : kSplits) {
    raw.links.positives.at(split) = read(kEdgesNames.at(split));
    raw.links.negatives.at(split) = read(kNegativesNames.at(split));
  }
}

void read_edge_attr(const ArrayStore& store, RawDataset& raw) {
  ArrayFile file = store.open("edge_attr");
  const std::int64_t edges = store.open(kPlain.edges).size() / 2;
  const std::size_t dimensions = file.shape().size();
  if (dimensions == 0 || dimensions > 2 || file.shape().front() != edges || file.type().is_text()) {
    spdlog::warn("{}: not used, since it has the shape {} and not a row of numbers for each of the {} edges",
                 file.name(), file.shape_text(), edges);
  } else if (file.size() > 0) {
    raw.edge_features = array_features(std::move(file));
    raw.edge_features_are_flat = dimensions == 1;
  }
}

}  // namespace

EdgeList array_edges(const ArrayStore& store, const std::string& name, const std::string& weights, Index vertices,
                     bool allow_unknown) {
  const ArrayFile file = store.open(name);
  const auto& shape = file.shape();
  if (file.size() > 0 && (shape.size() != 2 || (shape[0] != 2 && shape[1] != 2)))
    throw InputError({file.name()},
                     fmt::format("the shape is {}; expected (2, edges), sources above targets", file.shape_text()));
  const ElementType type = file.type();
  if (type.kind == 'f' && type.bytes < 8 && vertices > (type.bytes == 4 ? 1 << 24 : 1 << 11))
    throw InputError({file.name()},
                     fmt::format("float{} cannot tell {} ids apart; save it as integers", 8 * type.bytes, vertices));
  const std::int64_t count = file.size() / 2;
  const bool weighted = !weights.empty() && store.has(weights);
  if (weighted && store.open(weights).size() != count) {
    const ArrayFile given = store.open(weights);
    throw InputError({given.name()}, fmt::format("the shape is {} but there are {} edges; give one weight for each",
                                                 given.shape_text(), count));
  }
  const bool in_rows = count > 0 && (shape[0] != 2 || (shape[1] == 2 && name == kHeterophilous.edges));
  const bool interleaved = count > 0 && in_rows != file.column_major();

  const auto scan = [=](const EdgeSink& sink) {
    // A reader for each stream, since going back in an archive starts it again.
    ArrayFile sources = store.open(name);
    ArrayFile targets = store.open(name);
    ArrayFile values = store.open(weighted ? weights : name);
    std::vector<double> ends;
    std::vector<float> slice_weights;
    std::vector<Edge> slice;
    PhaseProgress progress("reading the edges of " + sources.name(), static_cast<double>(count));
    for (std::int64_t first = 0; first < count; first += kEdgesPerSlice) {
      progress.reach(static_cast<double>(first));
      const std::int64_t size = std::min(kEdgesPerSlice, count - first);
      ends.resize(2 * size);
      sources.read(interleaved ? 2 * first : first, std::span(ends).first(interleaved ? 2 * size : size));
      if (!interleaved) targets.read(count + first, std::span(ends).last(size));
      slice_weights.assign(size, 1);
      if (weighted) values.read(first, std::span(slice_weights));
      const auto unknown_end = [&](std::int64_t edge, double value) __attribute__((noinline)) {
        if (allow_unknown) return kUnknownVertex;
        throw InputError(
            {sources.name()},
            fmt::format(
                "edge {} names vertex {}, which is not in [0, {}); ids start at 0 and count the rows of the features",
                first + edge, value, vertices) +
                ", or " + kDropRemedy);
      };
      const auto end_of = [&](std::int64_t edge, int side) {
        const double value = ends[interleaved ? (2 * edge) + side : (side * size) + edge];
        return is_index_below(value, vertices) ? static_cast<Index>(value) : unknown_end(edge, value);
      };
      slice.resize(size);
      for (std::int64_t edge = 0; edge < size; ++edge)
        slice[edge] = {end_of(edge, 0), end_of(edge, 1), slice_weights[edge], static_cast<Index>(first + edge)};
      sink(slice);
    }
  };
  return {file.name(), scan, weighted};
}

RawLabels array_labels(ArrayFile file, Index vertices, const ReadRequest& request) {
  const auto& shape = file.shape();
  const bool one_column = file.size() == vertices && !shape.empty() && std::ranges::max(shape) == vertices;
  if (!one_column &&
      (shape.size() != 2 || shape[0] != vertices || shape[1] == 0 || shape[1] > kMaxClasses || file.type().is_text()))
    reject_shape(file, vertices, "a label, or a row of labels,");
  RawLabels labels{file.name(), file.size() / vertices};
  if (file.type().is_text()) {
    LabelTexts texts;
    for (const std::string& text : file.read_text()) texts.add(text, parse_number(text));
    texts.finish(labels, request);
    return labels;
  }

  labels.values.resize(file.size());
  if (one_column) {
    file.read(0, std::span(labels.values));
  } else {
    file.read_rows(0, labels.values);
  }
  return labels;
}

bool holds_a_graph(const ArrayStore& store) {
  return store.has(kPlain.edges) || scipy_prefix(store, kGnnBenchmark.edges) ||
         (store.has(kHeterophilous.edges) && store.has(kHeterophilous.features));
}

RawDataset read_arrays(const ReadRequest& request, const ArrayStore& store) {
  if (store.has("graft_version")) check_version(store.open("graft_version"));
  if (!holds_a_graph(store)) refuse_without_graph(store);
  const bool is_plain = store.has(kPlain.edges);
  const std::optional<std::string> adjacency = is_plain ? std::nullopt : scipy_prefix(store, kGnnBenchmark.edges);
  const Layout& layout = is_plain ? kPlain : (adjacency ? kGnnBenchmark : kHeterophilous);

  RawDataset raw{.format = layout.format, .features_are_plain = is_plain && !store.is_in_memory()};
  raw.is_imported = store.has("graft_version");
  raw.is_from_tables = store.has("from_tables");
  if (store.has("both_ways")) raw.direction = Undirected::messages;
  raw.ids_are_positions = !store.has(layout.ids) && !raw.is_from_tables;
  raw.links.were_split_by_time = store.has("split_by_time");
  if (is_plain && store.has("edge_attr") && request.reads_edge_features()) read_edge_attr(store, raw);
  if (store.has("encodings")) {
    ArrayFile file = store.open("encodings");
    raw.imported = encodings_from_json(fmt::to_string(fmt::join(file.read_text(), "")), {file.name()});
  }
  if (store.has("feature_names")) raw.feature_names = store.open("feature_names").read_text();
  if (const auto attributes = adjacency ? scipy_prefix(store, "attr") : std::nullopt) {
    auto [rows, width] = read_scipy(store, *attributes, true);
    raw.features = sparse_features(store.open(*attributes + "data").name(), std::move(rows), width);
  } else if (is_plain && !store.has(layout.features) && store.has("x_indptr")) {
    raw.features = csr_array_features(store);
    raw.features_are_plain = false;
  } else if (store.has(layout.features)) {
    raw.features = array_features(store.open(layout.features));
    warn_of_rounding(store.open(layout.features), raw.feature_names);
  }

  Index vertices = 0;
  if (adjacency) {
    vertices = read_adjacency(store, *adjacency, request.options.edge_weights, raw);
  } else {
    vertices = raw.features ? static_cast<Index>(raw.features->rows()) : count_vertices(store, layout);
    raw.edges = array_edges(store, layout.edges, "edge_weight", vertices, request.options.drop_unknown);
  }
  raw.ids = store.has(layout.ids) ? read_ids(store.open(layout.ids), vertices) : VertexIds(vertices);
  raw.is_undirected = store.has("undirected");
  const bool has_links =
      request.asks_for_links() || (!request.options.task && !store.has(layout.labels) && has_pairs(store));
  if (has_links) read_pair_arrays(store, request.options, raw);
  if (is_plain) read_type_arrays(store, raw);
  if (!has_links && (store.has(layout.labels) || request.required == Requires::labels)) {
    raw.labels = array_labels(store.open(layout.labels), vertices, request);
    raw.labels.are_settled = raw.is_imported;
    if (store.has("class_names") && raw.labels.names.empty()) raw.labels.names = store.open("class_names").read_text();
    if (store.has("task")) raw.labels.task = read_task(store.open("task"));
    raw.splits = read_masks(store, layout, request, vertices);
  }
  std::vector<std::string> unknown = report_unused_arrays(store, request);
  if (is_plain) raw.possible_features = std::move(unknown);
  return raw;
}

}  // namespace graft
