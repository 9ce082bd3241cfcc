#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "comm/src/transport/transport.hpp"
#include "core/src/util/buffer.hpp"
#include "datasets/src/data/features.hpp"
#include "partition/src/plan/shard.hpp"
#include "runtime/src/exchange/prepared_step.hpp"
#include "runtime/src/exchange/time/shard_history.hpp"

namespace graft {

/// In what forms a model reads the features, as found by tracing.
struct FeatureNeeds {
  enum Form : std::uint8_t { kNone, kDense, kSparse };

  Form form = kNone;
  std::set<Weighting> precomputed;  // the first aggregations that are computed once
};

/// By Purpose and step: a row of features for each edge, in the order of its StepEdges.
using EdgeFeatures = std::map<Purpose, std::map<int, std::vector<float>>>;

/// The features of a shard's vertices, in the forms that the model needs.
struct FeatureStore {
  FeatureNeeds::Form form = FeatureNeeds::kNone;
  std::int64_t width = 0;
  Buffer<float> dense;
  Csr pattern;  // of `sparse`
  std::vector<float> sparse;
  std::map<Weighting, Buffer<float>> precomputed;
  std::vector<float> degrees;           // rows of a DegreeTable, if the model reads them
  EdgeFeatures of_edges;                // until the schedules have them
  std::optional<ShardHistory> history;  // for the passes that have moments
};

/// Collective: `sink` gets the rows of the sorted `vertices`. Rank 0 has the `source`.
void stream_rows(Transport& transport, FeatureSource* source, const FeatureInfo& info,
                 const std::vector<GlobalId>& vertices, const FeatureSink& sink);

/// Collective. A rank with a `source` streams it; the others get their rows from rank 0.
FeatureStore load_features(Transport& transport, FeatureSource* source, const FeatureInfo& info, const Shard& shard,
                           const FeatureNeeds& needs);

}  // namespace graft
