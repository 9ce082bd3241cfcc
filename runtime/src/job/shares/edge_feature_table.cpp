#include "runtime/src/job/shares/edge_feature_table.hpp"

#include <algorithm>
#include <span>

#include "runtime/src/exchange/split_step.hpp"

namespace graft {

EdgeFeatureTable::EdgeFeatureTable(const Dataset& dataset)
    : graph_(&dataset.graph),
      width_(dataset.info.schema.edge_features),
      values_(width_ > 0 ? merge_edge_features(dataset) : std::vector<float>()) {}

std::vector<float> EdgeFeatureTable::rows_of(const Shard& shard, Purpose purpose, int step) const {
  const Schedule& schedule = shard.schedules.at(purpose);
  const Step& planned = schedule.steps.at(step);
  const auto vertex_of = [](GlobalId id) { return static_cast<Index>(to_integer(id)); };
  std::vector<GlobalId> ids;
  for (const Index row : std::span(schedule.rows).first(planned.inputs)) ids.push_back(shard.vertices[row]);
  const EdgeRows edges(planned, ids);
  ids.insert(ids.end(), edges.ghosts.begin(), edges.ghosts.end());

  std::vector<float> rows;
  rows.reserve(edges.sources.entries() * width_);
  for (Index row = 0; row < edges.sources.rows(); ++row) {
    for (const Index source : edges.sources[row])
      append(vertex_of(ids[source]), vertex_of(edges.targets[row]), planned.loops, rows);
  }
  return rows;
}

void EdgeFeatureTable::append(Index source, Index target, SelfLoops loops, std::vector<float>& rows) const {
  const auto row_of = [&](std::int64_t entry) { return std::span(values_).subspan(entry * width_, width_); };
  if (source != target || loops == SelfLoops::keep) {
    std::ranges::copy(row_of(graph_->find(target, source)), std::back_inserter(rows));
    return;
  }

  std::vector<double> sum(width_);
  double others = 0;
  for (std::int64_t entry = graph_->offsets[target]; entry < graph_->offsets[target + 1]; ++entry) {
    if (graph_->columns[entry] == target) continue;
    std::ranges::transform(sum, row_of(entry), sum.begin(), std::plus());
    ++others;
  }
  for (const double total : sum) rows.push_back(static_cast<float>(total / std::max(1.0, others)));
}

}  // namespace graft
