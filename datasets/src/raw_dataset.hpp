#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <graft/datasets/dataset.hpp>

#include "edge_list.hpp"
#include "vertex_ids.hpp"

/// What the reader of a format finds, before any of it is interpreted.
namespace graft {

/// Of the arrays that `import` writes.
inline constexpr std::int64_t kPlainVersion = 1;

inline constexpr std::array<const char*, kSplits.size()> kMaskNames{"train_mask", "val_mask", "test_mask"};

struct RawLabels {
  std::string origin;
  std::int64_t width = 0;           // 0 if there are none
  std::vector<float> values;        // NaN where a cell is empty
  std::vector<std::string> names;   // of the classes that one column counts, or of several columns
  std::vector<std::int64_t> lines;  // by vertex, if they come from text
  std::optional<Task> task;         // if the file tells
};

struct RawDataset {
  std::string format;
  VertexIds ids;
  EdgeList edges;
  bool has_reverses = false;  // an import has added them, and a second time would count their weights twice
  std::shared_ptr<FeatureSource> features;
  std::vector<std::string> feature_names;
  bool features_are_plain = false;
  RawLabels labels;
  std::vector<SplitBits> splits;  // empty if the files have none
};

struct ReadRequest {
  DatasetOptions options;
  Requires required = Requires::topology;
  Vocabulary trained;
};

/// Finds the format, and calls its reader.
RawDataset read_raw(const ReadRequest& request);

/// Everything of a Dataset but its graph: the task, the checked labels and features, and the split.
Dataset interpret_vertices(RawDataset& raw, const ReadRequest& request);
/// The same, and the graph.
Dataset interpret(RawDataset raw, const ReadRequest& request);

}  // namespace graft
