#include "partition/src/migration/demand.hpp"

#include "partition/src/cost/cost_model.hpp"

namespace graft {
namespace {

constexpr Index kVerticesPerTask = 4096;

}  // namespace

Demand::Demand(DemandedGraph demanded, const Workload& traced, const RankSpec& rates)
    : DemandedGraph(std::move(demanded)), workload(&traced) {
  const Index vertices = graph->rows();
  std::vector<Index> readers(vertices, 1);
  for (const Index source : graph->columns) ++readers[source];
  /// Adds to each vertex its share of what its sources have `below`.
  const auto add_shares = [&](std::vector<float> below, std::vector<float>& values) {
    for (Index vertex = 0; vertex < vertices; ++vertex) below[vertex] /= static_cast<float>(readers[vertex]);
#pragma omp parallel for schedule(dynamic, kVerticesPerTask) if (vertices > kVerticesPerTask)
    for (Index vertex = 0; vertex < vertices; ++vertex) {
      float sum = values[vertex];
      for (const Index source : (*graph)[vertex]) sum += below[source];
      values[vertex] = sum;
    }
  };

  for (int level = 0; level < traced.depth(); ++level) {
    std::vector<float> seconds(vertices, static_cast<float>(input_work(traced.steps[level]).seconds_on(rates)));
    for (Index vertex = 0; level == 0 && vertex < vertices; ++vertex)
      seconds[vertex] *= static_cast<float>(feature_weight(vertex));
    for (Index vertex = 0; level > 0 && vertex < vertices; ++vertex)
      seconds[vertex] +=
          replica_seconds.back()[vertex] + static_cast<float>(work_of(level - 1, vertex).seconds_on(rates));
    if (level > 0 && !traced.steps[level - 1].precomputed) add_shares(replica_seconds.back(), seconds);
    replica_seconds.push_back(std::move(seconds));
  }

  for (const StepWork& lookup : steps_of(StepKind::lookup, traced.steps)) lookup_bytes += lookup.forward.row_bytes;
  for (int level = 0; lookup_bytes > 0 && level < traced.depth(); ++level) {
    std::vector<float> rows = level == 0 ? std::vector<float>(vertices, 1) : replica_lookups.back();
    if (level > 0) add_shares(replica_lookups.back(), rows);
    replica_lookups.push_back(std::move(rows));
  }
}

std::vector<double> Demand::vertex_seconds(const RankSpec& rates) const {
  const Workload& traced = *workload;
  const Index vertices = graph->rows();
  Work of_owned_row;
  for (const StepWork& lookup : steps_of(StepKind::lookup, traced.steps)) of_owned_row += input_work(lookup);
  std::vector<double> seconds(vertices, of_owned_row.seconds_on(rates));
  std::vector<std::uint8_t> needed(wanted.begin(), wanted.end());
  for (int s = traced.depth() - 1; s >= 0; --s) {
    if (s < traced.complete_level) needed.assign(vertices, 1);
    const std::vector<std::uint8_t> targets = needed;
    for (Index vertex = 0; vertex < vertices; ++vertex) {
      if (targets[vertex] == 0) continue;
      seconds[vertex] += work_of(s, vertex).seconds_on(rates);
      for (const Index source : graph_of(s)[vertex]) needed[source] = 1;
    }
    const double input_seconds = input_work(traced.steps[s]).seconds_on(rates);
    for (Index vertex = 0; vertex < vertices; ++vertex) {
      if (needed[vertex] != 0) seconds[vertex] += input_seconds * (s == 0 ? feature_weight(vertex) : 1);
    }
  }
  return seconds;
}

Work Demand::work_of(int step, Index target) const {
  const StepWork& work = workload->steps[step];
  if (!work.by_relation) return target_work(work, graph_of(step).degree(target));
  return target_work(work, count_of(typed->edges.sources_of(target)), typed->edges.relations.degree(target));
}

}  // namespace graft
