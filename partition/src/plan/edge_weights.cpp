#include <numeric>

#include "partition/src/plan/shard.hpp"

namespace graft {
namespace {

Index index_of(GlobalId vertex) { return static_cast<Index>(to_integer(vertex)); }

/// A partial sum was weighed where it was formed, and a row that only travels is weighed where it ends.
float weight_of(const Csr& graph, GlobalId source, GlobalId target) {
  const std::int64_t entry =
      source == kPartialSum || target == kNoVertex ? -1 : graph.find(index_of(target), index_of(source));
  return entry < 0 ? 1 : graph.weights[entry];
}

void weigh(Csr& terms, const auto& weight_at) {
  terms.weights.reserve(terms.columns.size());
  for (Index row = 0; row < terms.rows(); ++row) {
    for (const Index column : terms[row]) terms.weights.push_back(weight_at(row, column));
  }
}

void weigh(const Csr& graph, Gather& gather, std::span<const GlobalId> targets, std::span<const GlobalId> inputs,
           std::span<const GlobalId> ghosts) {
  weigh(gather.local, [&](Index row, Index input) { return weight_of(graph, inputs[input], targets[row]); });
  weigh(gather.ghost, [&](Index row, Index ghost) { return weight_of(graph, ghosts[ghost], targets[row]); });
}

void weigh(const Csr& graph, Degrees& degrees, std::span<const GlobalId> vertices) {
  for (std::size_t i = 0; i < degrees.counts.size(); ++i) {
    const Index vertex = index_of(vertices[i]);
    const double added_loop = degrees.counts[i] - graph.degree(vertex);
    const auto first = graph.weights.begin() + graph.offsets[vertex];
    degrees.weights.push_back(static_cast<float>(std::accumulate(first, first + graph.degree(vertex), added_loop)));
  }
}

}  // namespace

void attach_weights(Shard& shard, const Csr& graph) {
  if (graph.weights.empty()) return;
  for (Schedule& schedule : shard.schedules) {
    std::vector<GlobalId> rows;
    rows.reserve(schedule.rows.size());
    for (const Index row : schedule.rows) rows.push_back(shard.vertices[row]);
    for (Step& step : schedule.steps) {
      if (!step.is_plain_hop()) continue;
      weigh(graph, step.degrees, rows);
      weigh(graph, step.block, rows, rows, step.exchange.ghosts);
      weigh(graph, step.exchange.outgoing, step.exchange.summed_for, rows, step.exchange.ghosts);
    }
  }

  PrecomputedAggregation& precomputed = shard.precomputed;
  weigh(graph, precomputed.degrees, shard.vertices);
  weigh(graph, precomputed.source_degrees, precomputed.sources);
  weigh(precomputed.targets, [&](Index source, Index target) {
    return weight_of(graph, precomputed.sources[source], shard.vertices[target]);
  });
}

}  // namespace graft
