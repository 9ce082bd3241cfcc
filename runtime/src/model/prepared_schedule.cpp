#include "runtime/src/model/prepared_schedule.hpp"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <ranges>

#include "core/src/graph/degrees.hpp"
#include "core/src/util/invariant.hpp"
#include "core/src/util/parallel.hpp"
#include "runtime/src/device/tensors.hpp"
#include "runtime/src/ops/partial_results.hpp"

namespace graft {

PreparedSchedule::PreparedSchedule(Schedule schedule, const Shard& shard, const FeatureStore& store, Device& where,
                                   std::int64_t chunk_bytes)
    : device(&where),
      device_of_features(&where),
      features(&store),
      shard_rows(std::ssize(shard.vertices)),
      rows(schedule.rows.begin(), schedule.rows.end()),
      ids(pick(shard.vertices, rows)),
      is_owned(pick(shard.owned, rows)) {
  assert_invariant(shard.owned.size() == shard.vertices.size(), "a shard knows of each vertex whether it owns it");
  for (Step& step : schedule.steps)
    steps.push_back(
        std::make_shared<PreparedStep>(step.kind == StepKind::pairs ? fetch_step(step) : std::move(step), chunk_bytes));
  take_rows();
}

PreparedSchedule::PreparedSchedule(const PreparedSchedule& planned, Restriction restricted)
    : device(nullptr),
      device_of_features(planned.device),
      features(planned.features),
      shard_rows(planned.shard_rows),
      rows(pick(planned.rows, restricted.rows)),
      ids(pick(planned.ids, restricted.rows)),
      is_owned(pick(planned.is_owned, restricted.rows)),
      own_device_(planned.device->sibling()) {
  device = own_device_.get();
  Restriction& kept = restriction.emplace(std::move(restricted));
  for (Step& step : std::exchange(kept.steps, {}))
    steps.push_back(std::make_shared<PreparedStep>(std::move(step), planned.steps.front()->chunk_bytes(),
                                                   std::move(kept.multiplicities[steps.size()])));
  for (const auto& [step, positions] : kept.edges)
    edge_features[step] = gather_rows(*device, positions, planned.edge_features.at(step));
  for (const auto& [step, edges] : kept.dated_edges) edge_features[step] = dated_edge_features(step);
  take_rows();
}

void PreparedSchedule::take_rows() {
  const FeatureStore& store = *features;
  is_prefix = std::ranges::equal(rows, std::views::iota(0, count_of(rows)));
  owned = at::tensor(std::vector<float>(is_owned.begin(), is_owned.end()), floats_on(*device));
  if (store.form != FeatureNeeds::kSparse || (store.history && store.history->schema.is_dated && !restriction)) return;
  pattern = sparse_rows();
  sparse_values = at::tensor(std::exchange(pattern.weights, {}), floats_on(*device));
}

bool PreparedSchedule::is_there(Index row) const {
  return history() == nullptr || history()->vertex_times[rows[row]] <= moment_of(row);
}

Csr PreparedSchedule::sparse_rows() const {
  constexpr Index kRowsInTask = 1024;
  const FeatureStore& store = *features;
  std::vector<OwnCacheLines<Csr>> parts((rows.size() + kRowsInTask - 1) / kRowsInTask);
  for_each_in_parallel(std::ssize(parts), parts.size() > 1, [&](std::int64_t part) {
    Csr& own = parts[part].value;
    const auto first = static_cast<Index>(part * kRowsInTask);
    const Index end = std::min(count_of(rows), first + kRowsInTask);
    const std::span<const Index> own_rows = std::span(rows).subspan(first, end - first);
    if (store.form == FeatureNeeds::kSparse)
      prefetch_rows(store.pattern, own_rows, store.pattern.columns, store.sparse);
    if (history() != nullptr) history()->prefetch(own_rows);
    for (Index at = first; at < end; ++at, own.end_row()) {
      if (!is_there(at)) continue;
      const Index row = rows[at];
      if (store.form == FeatureNeeds::kSparse) {
        own.columns.insert(own.columns.end(), store.pattern[row].begin(), store.pattern[row].end());
        own.weights.insert(own.weights.end(), store.sparse.begin() + store.pattern.offsets[row],
                           store.sparse.begin() + store.pattern.offsets[row + 1]);
      }
      if (history() != nullptr) history()->add_time_features(row, moment_of(at), static_cast<Index>(store.width), own);
    }
  });
  Csr all;
  for (const auto& part : parts) append_rows(part.value, all);
  return all;
}

at::Tensor PreparedSchedule::dense_features() const {
  at::Tensor own = select(features->dense.get(), features->width);
  if (history() == nullptr) return own;
  const std::int64_t width = feature_width() - features->width;
  const Csr of_time = sparse_rows();
  std::vector<float> values(rows.size() * width);
  std::vector<float> are_there(rows.size());
  for (Index row = 0; row < count_of(rows); ++row) {
    are_there[row] = is_there(row) ? 1 : 0;
    for (std::int64_t at = of_time.offsets[row]; at < of_time.offsets[row + 1]; ++at)
      values[(row * width) + of_time.columns[at] - features->width] = of_time.weights[at];
  }
  if (std::ranges::count(are_there, 0) > 0) own = own * at::tensor(are_there, floats_on(*device)).unsqueeze(1);
  return width == 0 ? own : at::cat({own, at::tensor(values, floats_on(*device)).view({std::ssize(rows), width})}, 1);
}

at::Tensor PreparedSchedule::degrees() const {
  const auto as_table = [&](const std::vector<float>& values) {
    return at::tensor(values, floats_on(*device)).view({std::ssize(rows), DegreeTable::kColumns});
  };
  if (history() != nullptr) return as_table(history()->degree_table(rows, present(restriction).moments));
  const at::Tensor all = select(features->degrees.data(), DegreeTable::kColumns);
  return !restriction || restriction->hidden.empty() ? all : all - as_table(degrees_among(restriction->hidden, ids));
}

/// In the order of the step's EdgeRows.
at::Tensor PreparedSchedule::dated_edge_features(int step) const {
  const ShardHistory& history = present(features->history);
  const Restriction& kept = present(restriction);
  const EdgeRows order(steps[step]->step(), ids);
  std::vector<float> values;
  for (Index row = 0; const Index origin : order.origins) {
    const Gather& edges = kept.dated_edges.at(step).at(row++ < order.own_rows ? 0 : 1);
    for (const std::span<const Index> some : {edges.local[origin], edges.ghost[origin]}) {
      for (const std::int64_t edge : some) {
        if (edge == DatedGather::kAddedLoop) history.add_loop_features(rows[origin], kept.moments[origin], values);
        if (edge >= 0)
          std::copy_n(history.edge_features.begin() + (edge * history.edge_width), history.edge_width,
                      std::back_inserter(values));
      }
    }
  }
  return at::tensor(values, floats_on(*device)).view({order.sources.entries(), history.edge_width});
}

int PreparedSchedule::hop_count() const {
  return static_cast<int>(std::ranges::count(steps, StepKind::hop, [](const auto& step) { return step->step().kind; }));
}

PreparedStep* PreparedSchedule::find(StepKind kind) const {
  const auto found = std::ranges::find(steps, kind, [](const auto& step) { return step->step().kind; });
  return found == steps.end() ? nullptr : found->get();
}

at::Tensor PreparedSchedule::select(const float* values, std::int64_t width) const {
  const ConstMatrix all = device_of_features->resident({values, shard_rows, width});
  if (is_prefix) return tensor_of(*device, all.first(std::ssize(rows)));
  // A copy for the length of one pass: evaluation has memory to spare, and a copy that stays would add to training's
  // peak.
  at::Tensor selected = new_matrix(*device, std::ssize(rows), all.width);
  device->gather_rows(rows, all, matrix_of(selected));
  return selected;
}

std::shared_ptr<const MergedBundles> PreparedSchedule::merged_bundles(int step, Weighting weighting) {
  if (!restriction) return nullptr;
  const auto [known, is_new] = merged_bundles_.try_emplace({step, weighting});
  if (is_new) known->second = merge_equal_bundles(*steps.at(step), weighting);
  return known->second;
}

std::shared_ptr<const StepEdges> PreparedSchedule::edges(int step, int relation) {
  std::shared_ptr<const StepEdges>& known = step_edges[{step, relation}];
  if (!known) known = std::make_shared<StepEdges>(*steps.at(step), ids, relation);
  return known;
}

}  // namespace graft
