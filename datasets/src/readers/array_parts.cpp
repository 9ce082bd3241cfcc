#include <spdlog/fmt/ranges.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/src/util/phase_progress.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/data/feature_sources.hpp"
#include "datasets/src/encode/feature_checks.hpp"
#include "datasets/src/encode/label_texts.hpp"
#include "datasets/src/readers/readers.hpp"

/// Edges, labels and masks in arrays.
namespace graft {
namespace {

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

}  // namespace

void reject_shape(const ArrayFile& file, Index vertices, const std::string& meaning) {
  throw InputError({file.name()}, fmt::format("the shape is {} but there are {} vertices; give {} for each",
                                              file.shape_text(), vertices, meaning));
}

std::optional<std::string> scipy_prefix(const ArrayStore& store, const std::string& matrix) {
  for (const char* joint : {"_", ".", "_matrix.", "_matrix_"}) {
    if (store.has(matrix + joint + "indptr")) return matrix + joint;
  }
  return {};
}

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
  const bool in_rows = count > 0 && (shape[0] != 2 || (shape[1] == 2 && name == "edges"));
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
  return store.has("edge_index") || scipy_prefix(store, "adj") || (store.has("edges") && store.has("node_features"));
}

std::vector<SplitBits> read_masks(const ArrayStore& store, const std::string& ending, const ReadRequest& request,
                                  Index vertices) {
  const auto name_of_mask = [&](Split split) { return fmt::format("{}{}", kMaskNames[split], ending); };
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

EdgeList array_edges_between(const ArrayStore& store, const std::string& name, Index sources, Index targets) {
  EdgeList list = array_edges(store, name, "", std::max(sources, targets), true);
  list.scan([&](std::span<Edge> slice) {
    const auto beyond = std::ranges::find_if(slice, [&](const Edge& edge) {
      return edge.has_unknown_end() || edge.source >= sources || edge.target >= targets;
    });
    if (beyond != slice.end())
      throw InputError({list.name}, fmt::format("edge {} names a vertex beyond those of its type; number the sources "
                                                "within [0, {}) and the targets within [0, {})",
                                                beyond->row, sources, targets));
  });
  return list;
}

bool has_pair_arrays(const ArrayStore& store) {
  return std::ranges::any_of(kEdgesNames, [&](const char* name) { return store.has(name); });
}

void read_pair_arrays(const ArrayStore& store, const std::function<EdgeList(const char*)>& read, RawLinks& links) {
  for (const Split split : kSplits) {
    if (store.has(kEdgesNames.at(split))) links.positives.at(split) = read(kEdgesNames.at(split));
    if (store.has(kNegativesNames.at(split))) links.negatives.at(split) = read(kNegativesNames.at(split));
  }
}

}  // namespace graft
