#include "partition/src/migration/demand.hpp"

#include "partition/src/cost/cost_model.hpp"

namespace graft {

Demand::Demand(const Csr& whole_graph, const Workload& traced, std::vector<bool> outputs, const RankSpec& rates,
               const Csr* task_pairs, const TypedGraph& types)
    : graph(&whole_graph),
      typed(&types),
      pairs(task_pairs),
      workload(&traced),
      wanted(std::move(outputs)),
      vertex_seconds(whole_graph.rows()) {
  const Index vertices = graph->rows();
  std::vector<float> readers(vertices, 1);
  for (const Index source : graph->columns) ++readers[source];
  for (int level = 0; level < traced.depth(); ++level) {
    std::vector<float> seconds(vertices, static_cast<float>(input_work(traced.steps[level]).seconds_on(rates)));
    for (Index vertex = 0; level == 0 && vertex < vertices; ++vertex)
      seconds[vertex] *= static_cast<float>(feature_weight(vertex));
    for (Index vertex = 0; level > 0 && vertex < vertices; ++vertex) {
      const StepWork& step = traced.steps[level - 1];
      const std::vector<float>& below = replica_seconds.back();
      seconds[vertex] += below[vertex] + static_cast<float>(work_of(level - 1, vertex).seconds_on(rates));
      if (step.precomputed) continue;
      for (const Index source : (*graph)[vertex]) seconds[vertex] += below[source] / readers[source];
    }
    replica_seconds.push_back(std::move(seconds));
  }

  for (int level = 0; traced.learns_rows() && level < traced.depth(); ++level) {
    std::vector<float> rows = level == 0 ? std::vector<float>(vertices, 1) : replica_fetches.back();
    for (Index vertex = 0; level > 0 && vertex < vertices; ++vertex) {
      for (const Index source : (*graph)[vertex]) rows[vertex] += replica_fetches.back()[source] / readers[source];
    }
    replica_fetches.push_back(std::move(rows));
  }
  if (traced.learns_rows()) std::ranges::fill(vertex_seconds, input_work(traced.fetch).seconds_on(rates));

  std::vector<bool> needed = wanted;
  for (int s = traced.depth() - 1; s >= 0; --s) {
    if (s < traced.complete_level) needed.assign(vertices, true);
    const std::vector<bool> targets = needed;
    for (Index vertex = 0; vertex < vertices; ++vertex) {
      if (!targets[vertex]) continue;
      vertex_seconds[vertex] += work_of(s, vertex).seconds_on(rates);
      for (const Index source : graph_of(s)[vertex]) needed[source] = true;
    }
    const double input_seconds = input_work(traced.steps[s]).seconds_on(rates);
    for (Index vertex = 0; vertex < vertices; ++vertex) {
      if (needed[vertex]) vertex_seconds[vertex] += input_seconds * (s == 0 ? feature_weight(vertex) : 1);
    }
  }
}

Work Demand::work_of(int step, Index target) const {
  const StepWork& work = workload->steps[step];
  if (!work.by_relation) return target_work(work, graph_of(step).degree(target));
  return target_work(work, count_of(typed->edges.sources_of(target)), typed->edges.relations.degree(target));
}

}  // namespace graft
