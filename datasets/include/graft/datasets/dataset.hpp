#pragma once

#include <cstdint>
#include <vector>

#include <graft/core/archive.hpp>
#include <graft/core/config.hpp>
#include <graft/core/csr.hpp>
#include <graft/core/split.hpp>
#include <graft/datasets/features.hpp>

namespace graft {

inline constexpr Index kUnlabelled = -1;
inline constexpr Index kMaxClasses = 1 << 16;

/// What every rank knows about the dataset.
struct DatasetInfo {
  std::int64_t vertices = 0;
  std::int64_t edges = 0;
  std::int64_t classes = 0;
  std::vector<std::int64_t> split_sizes;  // by Split
  FeatureInfo features;
};

void fields(auto& archive, MaybeConst<DatasetInfo> auto& self) {
  archive(self.vertices, self.edges, self.classes, self.split_sizes, self.features);
}

/// Everything but the features, which stay in their file.
struct Dataset {
  DatasetInfo info;
  Csr graph;  // sorted, and without repeated edges
  std::vector<Index> labels;
  std::vector<SplitBits> splits;  // no bits for an unlabelled vertex
};

/// Reads and checks a dataset in the plain form, features included. docs/data.md has the format.
Dataset load_dataset(const DatasetOptions& options);

}  // namespace graft
