#include "pass_state.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <ranges>

#include <graft/core/error.hpp>
#include <graft/core/hash.hpp>

#include "trace.hpp"

namespace graft {

Program::Program(Schedule schedule, std::span<const GlobalId> shard_vertices, const FeatureStore& store)
    : features(&store),
      rows(std::move(schedule.rows)),
      is_prefix(std::ranges::equal(rows, std::views::iota(0, count_of(rows)))) {
  for (const Index row : rows) ids.push_back(shard_vertices[row]);
  for (Step& step : schedule.steps) hops.push_back(std::make_shared<Hop>(std::move(step)));
  if (store.form != FeatureNeeds::kSparse) return;
  std::vector<float> values;
  for (const Index row : rows) {
    std::ranges::copy(store.pattern[row], std::back_inserter(pattern.columns));
    std::copy_n(store.sparse.begin() + store.pattern.offsets[row], store.pattern.degree(row),
                std::back_inserter(values));
    pattern.end_row();
  }
  sparse_values = at::tensor(values, at::kFloat);
}

at::Tensor Program::select(float* values) const {
  const std::int64_t width = features->width;
  if (is_prefix) return at::from_blob(values, {std::ssize(rows), width}, at::kFloat);
  // A copy for the length of one pass: evaluation has memory to spare, and a copy that stays would add to training's
  // peak.
  at::Tensor selected = at::empty({std::ssize(rows), width}, at::kFloat);
  auto* out = selected.data_ptr<float>();
#pragma omp parallel for
  for (std::int64_t i = 0; i < std::ssize(rows); ++i) std::copy_n(values + (rows[i] * width), width, out + (i * width));
  return selected;
}

PassState::PassState(Model& model, Program& program, const Wire& wire, std::uint64_t key, Tracer* tracer)
    : model_(&model), program_(&program), wire_(wire), tracer_(tracer) {
  for (const auto& module : model.named_modules("", false))
    dropout_keys_.emplace(module.value().get(), hash_of(module.key(), key));
}

at::Tensor PassState::run(std::int64_t classes) {
  at::Tensor scores = model_->forward(Pass(*this));
  if (program_->hops.empty()) throw ContractError("the model uses no block; call pass.block(0)");
  const std::int64_t targets = program_->hops.back()->step().targets;
  if (!scores.defined() || scores.sizes() != at::IntArrayRef{targets, classes}) {
    throw ContractError(
        fmt::format("the model must return one row of {} class scores for each target of its last block", classes));
  }
  return scores;
}

Rows PassState::features() {
  Rows rows;
  rows.size_ = std::ssize(program_->rows);
  rows.width_ = program_->features->width;
  rows.features_of_ = this;
  if (program_->features->form == FeatureNeeds::kSparse) {
    rows.pattern_ = &program_->pattern;
    rows.values_ = program_->sparse_values;
  }
  return rows;
}

at::Tensor PassState::densify(const Rows& features) {
  if (tracer_ != nullptr) tracer_->note_dense_features();
  if (features.pattern_ != nullptr && tracer_ != nullptr)
    return at::zeros({features.size(), features.width()}, at::kFloat);
  if (program_->features->form != FeatureNeeds::kDense) {
    throw ContractError("the model reads the features as a tensor, which it did not when it was traced");
  }
  if (!dense_features_.defined()) dense_features_ = program_->select(program_->features->dense.get());
  return dense_features_;
}

bool PassState::is_constant(const Rows& h) const {
  return h.pattern_ == nullptr &&
         (h.features_of_ != nullptr || (dense_features_.defined() && h.values_.is_same(dense_features_)));
}

at::Tensor PassState::kept_aggregation(Weighting weighting) const {
  const auto kept = program_->features->kept.find(weighting);
  if (kept == program_->features->kept.end()) {
    throw ContractError("the model reduces the features in another way than when it was traced");
  }
  return program_->select(kept->second.get());
}

Hop& PassState::hop(int step) {
  if (step < 0 || step >= kMaxSteps) throw ContractError(fmt::format("block {} is outside [0, {})", step, kMaxSteps));
  while (tracer_ != nullptr && step >= count_of(program_->hops))
    program_->hops.push_back(std::make_shared<Hop>(tracer_->add_step()));
  if (step >= count_of(program_->hops)) {
    throw ContractError(
        fmt::format("the model asks for block {}, but used only {} when it was traced", step, program_->hops.size()));
  }
  return *program_->hops[step];
}

Epilogue PassState::epilogue_of(const Activation& activation) {
  Epilogue epilogue{.relu = activation.relu, .ids = program_->ids};
  if (activation.dropout == nullptr || !activation.dropout->is_training()) return epilogue;
  const auto key = dropout_keys_.find(activation.dropout);
  if (key == dropout_keys_.end()) throw ContractError("a Dropout is not part of the model; pass it to register_module");
  epilogue.drop_probability = static_cast<float>(activation.dropout->probability());
  epilogue.key = key->second = mix(key->second, 0);
  return epilogue;
}

}  // namespace graft
