#include "runtime/src/job/shares/hand_out.hpp"

#include <utility>

#include "comm/src/transport/control.hpp"
#include "core/src/graph/degrees.hpp"
#include "core/src/util/phase_progress.hpp"
#include "partition/src/plan/plan_files.hpp"
#include "partition/src/plan/plan_format.hpp"
#include "runtime/src/job/shares/edge_feature_table.hpp"
#include "runtime/src/job/shares/history_shares.hpp"

namespace graft {
namespace {

/// A shard that gets a value for each edge cannot stay compact.
bool has_edge_values(const Dataset& dataset, const Trace& trace) {
  if (dataset.info.schema.times.is_dated) return false;
  return (trace.uses_edge_weights && !dataset.graph.weights.empty()) || trace.uses_edge_features();
}

}  // namespace

bool hands_out_from_graph(const Dataset& dataset, const Task& task, const Trace& trace) {
  if (dataset.info.schema.times.is_dated) return false;
  return task.batching().hides_edges || dataset.info.labels_are_on_edges || trace.uses_degrees ||
         has_edge_values(dataset, trace);
}

RankShare hand_out(Transport& transport, const Plan& plan, const Dataset& dataset, const Task& task, const Trace& trace,
                   std::span<const Purpose> purposes, std::int64_t recency) {
  transport.set_phase("the sending of the plan to the ranks");
  std::string summary = to_json(plan.summary);
  broadcast(transport, summary);
  RankShare share{.plan = summary_from_json(summary)};

  const bool is_dated = dataset.info.schema.times.is_dated;
  bool has_history = dataset.info.has_history();
  broadcast(transport, has_history);
  std::optional<HistoryShares> histories;
  std::optional<DegreeTable> degrees;
  std::optional<EdgeFeatureTable> edge_features;
  agree_with_first(transport, [&] {
    if (has_history) histories.emplace(dataset, trace, recency);
    if (trace.uses_degrees && !is_dated) degrees.emplace(dataset.graph);
    if (trace.uses_edge_features() && !is_dated) edge_features.emplace(dataset);
  });

  PhaseProgress progress("sending the plan to the ranks", transport.size());
  // Rank 0's own comes last, and stays.
  for (const Rank rank : std::views::reverse(ranks_between(0, transport.size()))) {
    agree_with_first(transport, [&] {
      share.shard = has_edge_values(dataset, trace) ? CompactShard{plan.shard(rank)} : plan.compact_shard(rank);
      Shard& shard = share.shard.rest;
      if (degrees) share.degrees = degrees->rows_of(shard.vertices);
      if (histories) share.history = histories->of(shard);
      if (trace.uses_edge_weights && !is_dated) attach_weights(shard, dataset.graph);
      for (const Purpose purpose : purposes.first(edge_features ? purposes.size() : 0)) {
        for (const int step : trace.edge_feature_steps[purpose])
          share.edge_features[purpose][step] = edge_features->rows_of(shard, purpose, step);
      }
      share.supervision = task.supervision_for(dataset, shard);
    });

    if (rank == 0) break;
    if (transport.rank() == 0) {
      send_bytes(transport, rank, encode_shard(std::exchange(share.shard, {})));
      send_bytes(transport, rank, share.supervision);
      if (share.history) send_bytes(transport, rank, serialize(*share.history));
      if (trace.uses_degrees) send_bytes(transport, rank, serialize(share.degrees));
      if (trace.uses_edge_features()) send_bytes(transport, rank, serialize(std::exchange(share.edge_features, {})));
    } else if (transport.rank() == rank) {
      share.shard = decode_shard(receive_bytes(transport, kFirstRank));
      share.supervision = receive_bytes(transport, kFirstRank);
      if (has_history) share.history = receive_value<ShardHistory>(transport, kFirstRank);
      if (trace.uses_degrees) share.degrees = receive_value<std::vector<float>>(transport, kFirstRank);
      if (trace.uses_edge_features()) share.edge_features = receive_value<EdgeFeatures>(transport, kFirstRank);
    }
    progress.advance();
  }
  return share;
}

}  // namespace graft
