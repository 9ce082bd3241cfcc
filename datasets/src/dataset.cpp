#include <graft/datasets/dataset.hpp>

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include <graft/core/error.hpp>

#include "array_store.hpp"

namespace graft {
namespace {

constexpr std::array<const char*, kSplits.size()> kMaskNames{"train_mask", "val_mask", "test_mask"};

/// Calls `visit(position, value)` on every element in the order of storage.
void for_each_value(ArrayFile& file, const auto& visit) {
  constexpr std::int64_t kSliceValues = 1 << 16;
  std::vector<double> values;
  for (std::int64_t first = 0; first < file.size(); first += kSliceValues) {
    values.resize(std::min(kSliceValues, file.size() - first));
    file.read(first, std::span(values));
    for (std::int64_t at = first; const double value : values) visit(at++, value);
  }
}

bool is_index_below(double value, std::int64_t limit) {
  return value >= 0 && value < static_cast<double>(limit) &&
         static_cast<double>(static_cast<std::int64_t>(value)) == value;
}

/// An array with one value for each vertex.
ArrayFile open_column(const ArrayStore& store, const std::string& name, std::int64_t vertices,
                      const std::string& meaning) {
  ArrayFile file = store.open(name);
  const auto& shape = file.shape();
  if (file.size() != vertices || shape.empty() || *std::ranges::max_element(shape) != vertices) {
    throw InputError({file.name()}, fmt::format("the shape is {} but x has {} rows; give {} for each vertex",
                                                file.shape_text(), vertices, meaning));
  }
  return file;
}

std::vector<Index> read_labels(const ArrayStore& store, std::int64_t vertices) {
  ArrayFile file = open_column(store, "y", vertices, "one class index");
  std::vector<Index> labels(vertices, kUnlabelled);
  for_each_value(file, [&](std::int64_t row, double value) {
    if (std::isnan(value) || value == kUnlabelled) return;
    if (!is_index_below(value, kMaxClasses)) {
      throw InputError({file.name()},
                       fmt::format("the label at row {} is {}; expected a class index in [0, {}), or -1 for none", row,
                                   value, kMaxClasses));
    }
    labels[row] = static_cast<Index>(value);
  });
  return labels;
}

void read_mask(const ArrayStore& store, Split split, Dataset& dataset) {
  if (split != kTrain && !store.has(kMaskNames[split])) {
    spdlog::warn("the dataset has no array named {}, so that accuracy is not measured", kMaskNames[split]);
    return;
  }
  std::int64_t unlabelled = 0;
  ArrayFile file = open_column(store, kMaskNames[split], dataset.info.vertices, "one true or false");
  for_each_value(file, [&](std::int64_t row, double value) {
    if (value != 0 && value != 1) {
      throw InputError({file.name()},
                       fmt::format("row {} is {}; a mask holds true and false, or 1 and 0, not ids", row, value));
    }
    if (value == 0) return;
    if (dataset.labels[row] == kUnlabelled) {
      ++unlabelled;
      return;
    }
    dataset.splits[row] |= bit_of(split);
    ++dataset.info.split_sizes[split];
  });
  if (split == kTrain && dataset.info.split_sizes[split] == 0) {
    throw InputError({file.name()}, "it selects no labelled vertex; mark at least one for training");
  }
  if (unlabelled > 0)
    spdlog::warn("{} selects {} unlabelled vertices, which are left out", kMaskNames[split], unlabelled);
}

Csr read_edges(const ArrayStore& store, Index vertices, bool undirected) {
  ArrayFile file = store.open("edge_index");
  const auto& shape = file.shape();
  if (file.size() > 0 && (shape.size() != 2 || (shape[0] != 2 && shape[1] != 2))) {
    throw InputError({file.name()},
                     fmt::format("the shape is {}; expected (2, edges), sources above targets", file.shape_text()));
  }
  const ElementType type = file.type();
  if (type.kind == 'f' && type.bytes < 8 && vertices > (type.bytes == 4 ? 1 << 24 : 1 << 11)) {
    throw InputError({file.name()},
                     fmt::format("float{} cannot tell {} ids apart; save it as integers", 8 * type.bytes, vertices));
  }
  const std::int64_t edges = file.size() / 2;
  const bool interleaved = edges > 0 && (shape[0] == 2) == file.column_major();
  std::vector<Index> ends(file.size());
  for_each_value(file, [&](std::int64_t at, double value) {
    if (!is_index_below(value, vertices)) {
      throw InputError(
          {file.name()},
          fmt::format("edge {} names vertex {}, which is not in [0, {}); ids start at 0 and count the rows of x",
                      interleaved ? at / 2 : at % edges, value, vertices));
    }
    ends[at] = static_cast<Index>(value);
  });
  Csr graph = build_csr(vertices, [&](const auto& emit) {
    for (std::int64_t edge = 0; edge < edges; ++edge) {
      const Index source = ends[interleaved ? 2 * edge : edge];
      const Index target = ends[interleaved ? (2 * edge) + 1 : edges + edge];
      emit(target, source);
      if (undirected) emit(source, target);
    }
  });
  sort_and_merge(graph);
  return graph;
}

}  // namespace

Dataset load_dataset(const DatasetOptions& options) {
  const ArrayStore store(options.path);
  Dataset dataset;
  DatasetInfo& info = dataset.info;
  info.features = survey_features(options);
  info.vertices = info.features.rows;
  dataset.labels = read_labels(store, info.vertices);
  info.classes = *std::ranges::max_element(dataset.labels) + 1;
  dataset.splits.resize(info.vertices);
  info.split_sizes.resize(kSplits.size());
  for (const Split split : kSplits) read_mask(store, split, dataset);
  dataset.graph = read_edges(store, static_cast<Index>(info.vertices), options.undirected);
  info.edges = dataset.graph.entries();
  return dataset;
}

}  // namespace graft
