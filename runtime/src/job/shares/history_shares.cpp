#include "runtime/src/job/shares/history_shares.hpp"

#include <algorithm>

namespace graft {

HistoryShares::HistoryShares(const Dataset& dataset, const Trace& trace, std::int64_t recency)
    : dataset_(&dataset),
      trace_(&trace),
      recency_(recency),
      out_(trace.uses_degrees ? dataset.history.reversed() : EdgeHistory()) {
  if (!trace.uses_edge_features() || !dataset.edge_features) return;
  survey_features(*dataset.edge_features, false, {});  // for its check
  dataset.edge_features->scan(
      [&](std::int64_t, Matrix slice) { std::ranges::copy(slice.values(), std::back_inserter(edge_features_)); });
}

ShardHistory HistoryShares::of(const Shard& shard) const {
  const Dataset& dataset = *dataset_;
  const DataSchema& schema = dataset.info.schema;
  ShardHistory own{
      .schema = schema.times,
      .recency = schema.times.is_dated ? recency_ : 0,
      .weighs_edges = trace_->uses_edge_weights && ((schema.times.is_dated && recency_ > 0) || dataset.info.weighted),
      .vertices = shard.vertices};
  for (const GlobalId vertex : shard.vertices) {
    // A link's new vertex is one of its ends, and keeps its features.
    own.vertex_times.push_back(schema.times.is_dated ? dataset.vertex_times[to_integer(vertex)] : kUndated);
    if (schema.types.have_own_columns) own.types.push_back(dataset.vertex_types[to_integer(vertex)]);
  }

  std::vector<GlobalId> summed;
  for (const Schedule& schedule : shard.schedules) {
    for (const Step& step : schedule.steps)
      std::ranges::remove_copy(step.exchange.summed_for, std::back_inserter(summed), kNoVertex);
  }
  std::ranges::sort(summed);
  std::ranges::unique_copy(summed, std::back_inserter(own.vertices));
  own.in = dataset.history.of(own.vertices);
  if (trace_->uses_degrees) own.out = out_.of(shard.vertices);

  own.edge_width = edge_features_.empty() ? 0 : schema.edge_features;
  for (const std::int64_t row : std::exchange(own.in.feature_rows, {}))
    std::copy_n(edge_features_.begin() + (row * own.edge_width), own.edge_width, std::back_inserter(own.edge_features));
  return own;
}

}  // namespace graft
