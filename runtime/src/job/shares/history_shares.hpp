#pragma once

#include "runtime/src/exchange/time/shard_history.hpp"
#include "runtime/src/model/tracing/trace.hpp"

namespace graft {

/// Cuts a dated dataset into what each rank needs for a traced model. All three must outlive it.
class HistoryShares {
 public:
  /// Throws InputError for features of edges that are not finite.
  HistoryShares(const Dataset& dataset, const Trace& trace, std::int64_t recency);

  ShardHistory of(const Shard& shard) const;

 private:
  const Dataset* dataset_;
  const Trace* trace_;
  std::int64_t recency_;
  EdgeHistory out_;
  std::vector<float> edge_features_;  // by row of their table
};

}  // namespace graft
