#include "runtime/src/model/prepared_schedule.hpp"

#include <ATen/ops/tensor.h>

#include <algorithm>
#include <ranges>

#include "core/src/util/invariant.hpp"
#include "runtime/src/device/tensors.hpp"

namespace graft {

PreparedSchedule::PreparedSchedule(Schedule schedule, const Shard& shard, const FeatureStore& store, Device& where,
                                   std::int64_t chunk_bytes)
    : device(&where),
      features(&store),
      shard_rows(std::ssize(shard.vertices)),
      rows(schedule.rows.begin(), schedule.rows.end()),
      is_prefix(std::ranges::equal(rows, std::views::iota(0, count_of(rows)))) {
  std::vector<float> owners;
  assert_invariant(shard.owned.size() == shard.vertices.size(), "a shard knows of each vertex whether it owns it");
  for (const Index row : rows) {
    ids.push_back(shard.vertices[row]);
    owners.push_back(shard.owned[row]);
  }

  owned = at::tensor(owners, floats_on(where));
  for (Step& step : schedule.steps)
    steps.push_back(
        std::make_shared<PreparedStep>(step.kind == StepKind::pairs ? fetch_step(step) : std::move(step), chunk_bytes));
  if (store.form != FeatureNeeds::kSparse) return;
  std::vector<float> values;
  for (const Index row : rows) {
    std::ranges::copy(store.pattern[row], std::back_inserter(pattern.columns));
    std::copy_n(store.sparse.begin() + store.pattern.offsets[row], store.pattern.degree(row),
                std::back_inserter(values));
    pattern.end_row();
  }
  sparse_values = at::tensor(values, floats_on(where));
}

int PreparedSchedule::hop_count() const {
  return static_cast<int>(std::ranges::count(steps, StepKind::hop, [](const auto& step) { return step->step().kind; }));
}

PreparedStep* PreparedSchedule::find(StepKind kind) const {
  const auto found = std::ranges::find(steps, kind, [](const auto& step) { return step->step().kind; });
  return found == steps.end() ? nullptr : found->get();
}

at::Tensor PreparedSchedule::select(const float* values, std::int64_t width) const {
  const ConstMatrix all = device->resident({values, shard_rows, width});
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
