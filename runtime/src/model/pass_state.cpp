#include "runtime/src/model/pass_state.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <ranges>

#include <graft/core/error.hpp>

#include "core/src/util/hash.hpp"
#include "runtime/src/model/trace.hpp"

namespace graft {

PreparedSchedule::PreparedSchedule(Schedule schedule, const Shard& shard, const FeatureStore& store, Device& where,
                                   std::int64_t chunk_bytes)
    : device(&where),
      features(&store),
      shard_rows(std::ssize(shard.vertices)),
      rows(std::move(schedule.rows)),
      is_prefix(std::ranges::equal(rows, std::views::iota(0, count_of(rows)))) {
  std::vector<float> owners;
  for (const Index row : rows) {
    ids.push_back(shard.vertices[row]);
    owners.push_back(shard.owned[row]);
  }
  owned = at::tensor(owners, floats_on(where));
  for (Step& step : schedule.steps) hops.push_back(std::make_shared<PreparedStep>(std::move(step), chunk_bytes));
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

at::Tensor PreparedSchedule::select(const float* values) const {
  const ConstMatrix all = device->resident({values, shard_rows, features->width});
  if (is_prefix) return tensor_of(*device, all.first(std::ssize(rows)));
  // A copy for the length of one pass: evaluation has memory to spare, and a copy that stays would add to training's
  // peak.
  at::Tensor selected = new_matrix(*device, std::ssize(rows), all.width);
  device->gather_rows(rows, all, matrix_of(selected));
  return selected;
}

PassState::PassState(Model& model, PreparedSchedule& program, const PassContext& context)
    : model_(&model), schedule_(&program), context_(context), log_(context.traced) {
  for (const auto& module : model.named_modules("", false))
    dropout_keys_.emplace(module.value().get(), hash_of(module.key(), context.key));
}

at::Tensor PassState::run() {
  const std::int64_t classes = context_.info->schema.outputs;
  at::Tensor scores = model_->forward(Pass(*this));
  if (schedule_->hops.empty()) throw ContractError("the model uses no block; call pass.block(0)");
  const std::int64_t targets = schedule_->hops.back()->step().targets;
  if (!scores.defined() || scores.sizes() != at::IntArrayRef{targets, classes} || scores.scalar_type() != at::kFloat) {
    throw ContractError(
        fmt::format("the model must return one row of {} float32 scores for each target of its last block", classes));
  }
  require_device(device(), scores);
  log_.finish(scores, model_->parameters());
  return scores;
}

Rows PassState::features() {
  Rows rows;
  rows.size_ = std::ssize(schedule_->rows);
  rows.width_ = schedule_->features->width;
  rows.features_of_ = this;
  if (schedule_->features->form == FeatureNeeds::kSparse) {
    rows.pattern_ = &schedule_->pattern;
    rows.values_ = schedule_->sparse_values;
  }
  return rows;
}

at::Tensor PassState::densify(const Rows& features) {
  if (tracer() != nullptr) tracer()->note_dense_features();
  if (features.pattern_ != nullptr && tracer() != nullptr)
    return at::zeros({features.size(), features.width()}, at::kFloat);
  if (schedule_->features->form != FeatureNeeds::kDense) {
    throw ContractError("the model reads the features as a tensor, which it did not when it was traced");
  }
  if (!dense_features_.defined()) dense_features_ = schedule_->select(schedule_->features->dense.get());
  return dense_features_;
}

bool PassState::is_constant(const Rows& h) const {
  return h.pattern_ == nullptr &&
         (h.features_of_ != nullptr || (dense_features_.defined() && h.values_.is_same(dense_features_)));
}

at::Tensor PassState::precomputed_aggregation(Weighting weighting) const {
  const auto precomputed = schedule_->features->precomputed.find(weighting);
  if (precomputed == schedule_->features->precomputed.end()) {
    throw ContractError("the model reduces the features in another way than when it was traced");
  }
  return schedule_->select(precomputed->second.get());
}

PreparedStep& PassState::hop(int step) {
  if (step < 0 || step >= kMaxSteps) throw ContractError(fmt::format("block {} is outside [0, {})", step, kMaxSteps));
  while (tracer() != nullptr && step >= count_of(schedule_->hops))
    schedule_->hops.push_back(std::make_shared<PreparedStep>(tracer()->add_step()));
  if (step >= count_of(schedule_->hops)) {
    throw ContractError(
        fmt::format("the model asks for block {}, but used only {} when it was traced", step, schedule_->hops.size()));
  }
  return *schedule_->hops[step];
}

std::shared_ptr<const StepEdges> PassState::edges(int step) {
  std::shared_ptr<const StepEdges>& edges = schedule_->edges[step];
  if (!edges) edges = std::make_shared<StepEdges>(hop(step), schedule_->ids);
  return edges;
}

void PassState::require_loops(int step, SelfLoops loops) {
  if (tracer() != nullptr) {
    tracer()->note_loops(step, loops);
  } else if (loops != hop(step).step().loops) {
    throw ContractError(fmt::format("the model uses block {} with other self loops than when it was traced", step));
  }
}

Epilogue PassState::epilogue_of(const Activation& activation) {
  Epilogue epilogue{.relu = activation.relu, .ids = schedule_->ids};
  if (activation.dropout == nullptr || !activation.dropout->is_training()) return epilogue;
  const auto key = dropout_keys_.find(activation.dropout);
  if (key == dropout_keys_.end()) throw ContractError("a Dropout is not part of the model; pass it to register_module");
  log_.add("dropout");
  epilogue.drop_probability = static_cast<float>(activation.dropout->probability());
  epilogue.key = key->second = mix(key->second, 0);
  return epilogue;
}

}  // namespace graft
