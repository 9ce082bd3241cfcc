#include "runtime/src/model/prepared_schedule.hpp"

#include <ATen/ops/tensor.h>

#include <algorithm>
#include <ranges>

#include "core/src/util/invariant.hpp"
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
  take_rows();
}

void PreparedSchedule::take_rows() {
  const FeatureStore& store = *features;
  is_prefix = std::ranges::equal(rows, std::views::iota(0, count_of(rows)));
  owned = at::tensor(std::vector<float>(is_owned.begin(), is_owned.end()), floats_on(*device));
  if (store.form != FeatureNeeds::kSparse) return;
  std::vector<float> values;
  for (const Index row : rows) {
    std::ranges::copy(store.pattern[row], std::back_inserter(pattern.columns));
    std::copy_n(store.sparse.begin() + store.pattern.offsets[row], store.pattern.degree(row),
                std::back_inserter(values));
    pattern.end_row();
  }
  sparse_values = at::tensor(values, floats_on(*device));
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

std::shared_ptr<const StepEdges> PreparedSchedule::edges(int step, int relation) {
  std::shared_ptr<const StepEdges>& known = step_edges[{step, relation}];
  if (!known) known = std::make_shared<StepEdges>(*steps.at(step), ids, relation);
  return known;
}

}  // namespace graft
