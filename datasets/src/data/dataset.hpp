#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/src/config/dataset_options.hpp"
#include "core/src/graph/csr.hpp"
#include "core/src/graph/split.hpp"
#include "core/src/util/archive.hpp"
#include "datasets/src/data/data_schema.hpp"
#include "datasets/src/data/features.hpp"

namespace graft {

/// What every rank knows about the dataset.
struct DatasetInfo {
  std::int64_t vertices = 0;
  std::int64_t edges = 0;
  std::int64_t last_source = -1;  // the highest vertex that an edge leaves
  std::int64_t last_target = -1;
  bool weighted = false;
  bool one_way = false;  // so few edges have their reverse that it may be an undirected graph, stored one way
  DataSchema schema;
  FeatureInfo features;
  std::vector<std::int64_t> split_sizes;   // by Split
  std::vector<std::int64_t> split_labels;  // by Split: its label values that are not NaN
  /// By Split and output: the vertices that have this class, and those of which it is known whether they have it.
  std::vector<std::vector<std::int64_t>> class_sizes;
  std::vector<std::vector<std::int64_t>> class_labelled;

  /// The label values of one vertex.
  std::int64_t label_width() const { return schema.task == LabelKind::multiclass ? 1 : schema.outputs; }
};

void fields(auto& archive, MaybeConst<DatasetInfo> auto& self) {
  archive(self.vertices, self.edges, self.last_source, self.last_target, self.weighted, self.one_way, self.schema,
          self.features, self.split_sizes, self.split_labels, self.class_sizes, self.class_labelled);
}

/// Everything but the features' values, which stay in their file.
struct Dataset {
  DatasetInfo info;
  std::string format;
  Csr graph;                        // sorted, and without repeated edges
  std::int64_t repeated_edges = 0;  // among those stored, and their reverses if the options add them
  std::vector<float> labels;        // label_width() for each vertex; NaN is unlabelled. Empty without labels
  std::vector<SplitBits> splits;    // no bits for an unlabelled vertex
  bool split_is_drawn = false;
  std::vector<std::string> ids;  // the user's; empty if they count from 0
  std::shared_ptr<FeatureSource> features;

  std::string id_of(std::int64_t vertex) const { return ids.empty() ? std::to_string(vertex) : ids[vertex]; }
};

/// What a dataset must have for its use.
enum class Requires : std::uint8_t {
  topology,  // the graph then comes without its weights
  features,
  labels,  // and features
};

/// Hashes of all that training depends on, under names for a person.
std::map<std::string, std::string> fingerprint(const Dataset& dataset);

/// The share of the edges, loops aside, whose reverse is an edge too; 1 if there are none. With a `stride`, of a
/// sample.
double reciprocity(const Csr& graph, std::int64_t stride = 1);

}  // namespace graft
