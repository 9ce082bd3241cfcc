#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <memory>
#include <vector>

#include "core/src/graph/marks.hpp"
#include "core/src/util/invariant.hpp"
#include "runtime/src/device/device.hpp"
#include "runtime/src/exchange/feature_store.hpp"
#include "runtime/src/exchange/merged_bundles.hpp"
#include "runtime/src/exchange/prepared_step.hpp"
#include "runtime/src/exchange/restriction.hpp"
#include "runtime/src/exchange/step_edges.hpp"

namespace graft {

/// A schedule, made ready to run pass after pass.
struct PreparedSchedule {
  PreparedSchedule(Schedule schedule, const Shard& shard, const FeatureStore& store, Device& where = cpu_device(),
                   std::int64_t chunk_bytes = kChunkBytes);
  /// A restriction of `planned`, which must outlive it.
  PreparedSchedule(const PreparedSchedule& planned, Restriction restricted);

  int hop_count() const;
  const Step& last_hop() const { return steps.at(hop_count() - 1)->step(); }
  /// The first step of a kind; null if there is none.
  PreparedStep* find(StepKind kind) const;

  /// Of a restriction: the planned row for each row of the last hop's targets, or of the table of pairs.
  std::span<const Index> results() const { return restriction ? restriction->results : std::span<const Index>(); }

  /// Those of time come after the dataset's.
  std::int64_t feature_width() const {
    return features->width + (features->history ? features->history->schema.features() : 0);
  }
  /// If the store is dense. A vertex that is not there yet has zeros.
  at::Tensor dense_features() const;
  /// Rows of a DegreeTable.
  at::Tensor degrees() const;
  /// This schedule's rows of a matrix that has one for each vertex of the shard.
  at::Tensor select(const float* values, std::int64_t width) const;
  std::shared_ptr<const StepEdges> edges(int step, int relation = kAllRelations);
  /// Null in a planned schedule, which would have to keep its edges twice.
  std::shared_ptr<const MergedBundles> merged_bundles(int step, Weighting weighting);

  Device* device;
  Device* device_of_features;  // which all passes share
  const FeatureStore* features;
  std::int64_t shard_rows;
  std::vector<Index> rows;    // positions in the shard, as the kernels take them
  std::vector<GlobalId> ids;  // of the rows
  std::vector<std::uint8_t> is_owned;
  at::Tensor owned;        // the same as 1 or 0
  bool is_prefix = false;  // of the shard's rows
  Csr pattern;             // of the rows' features, if they are sparse
  at::Tensor sparse_values;
  /// Those of the kind `pairs` bring the rows and sum nothing, as a `fetch_step` does.
  std::vector<std::shared_ptr<PreparedStep>> steps;
  std::map<std::pair<int, int>, std::shared_ptr<const StepEdges>> step_edges;  // from their first use
  std::map<Weighting, at::Tensor> bundles_of_features;                         // their sums, which the first pass forms
  std::map<int, at::Tensor> edge_features;                                     // by step, where the model reads them
  std::optional<Restriction> restriction;                                      // less its steps

 private:
  /// What follows from the `rows`.
  void take_rows();
  /// Null unless its rows have moments.
  const ShardHistory* history() const {
    return restriction && features->history && restriction->has_moments ? &*features->history : nullptr;
  }
  double moment_of(Index row) const { return present(restriction).moments[row]; }
  bool is_there(Index row) const;
  /// A row for each of the `rows`: their sparse features, if the store has those, and then those of time.
  Csr sparse_rows() const;
  at::Tensor dated_edge_features(int step) const;

  std::map<std::pair<int, Weighting>, std::shared_ptr<const MergedBundles>> merged_bundles_;  // from their first use
  std::unique_ptr<Device> own_device_;  // a restriction's, which has copies of all the above, and so goes first
};

}  // namespace graft
