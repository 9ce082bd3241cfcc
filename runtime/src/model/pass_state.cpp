#include "runtime/src/model/pass_state.hpp"

#include <ATen/ops/cat.h>
#include <spdlog/fmt/fmt.h>

#include <ranges>

#include <graft/core/error.hpp>

#include "core/src/util/hash.hpp"
#include "runtime/src/model/layer_access.hpp"

namespace graft {
namespace {

/// One that is registered twice goes by its first path.
void name_dropouts(const Model& model) {
  const auto modules = model.named_modules("", false);
  for (const auto& named : std::views::reverse(modules.items())) {
    if (auto* dropout = dynamic_cast<Dropout*>(named.value().get())) DropoutAccess::set_path(*dropout, named.key());
  }
}

}  // namespace

at::Tensor PassState::run(Model& model) {
  name_dropouts(model);
  at::Tensor scores = model.forward(Pass(*this));

  const PreparedSchedule& schedule = backend_->schedule();
  if (schedule.hop_count() == 0) throw ContractError("the model uses no block; call pass.block(0)");
  const std::int64_t targets = schedule.last_hop().targets;
  if (!scores.defined() || scores.sizes() != at::IntArrayRef{targets, settings_.outputs} ||
      scores.scalar_type() != at::kFloat) {
    throw ContractError(fmt::format(
        "the model must return one row of {} float32 scores for each target of its last block", settings_.outputs));
  }
  require_device(device(), scores);
  log_.finish(scores, model.parameters());
  return scores;
}

Rows PassState::features() {
  if (settings_.learned_width == 0) return given_features();
  return backend_->schedule().feature_width() == 0 ? learned_rows() : at::cat({dense_features(), learned_rows()}, 1);
}

Rows PassState::given_features() {
  const PreparedSchedule& schedule = backend_->schedule();

  Rows rows;
  rows.size_ = std::ssize(schedule.rows);
  rows.width_ = schedule.feature_width();
  rows.features_of_ = this;
  if (schedule.features->form == FeatureNeeds::kSparse) {
    rows.pattern_ = &schedule.pattern;
    rows.values_ = schedule.sparse_values;
  }
  return rows;
}

at::Tensor PassState::learned_rows() {
  if (settings_.learned_width == 0)
    throw InputError("the model reads learned rows; set model.embedding to their width");
  if (learned_rows_.defined()) return learned_rows_;
  log_.add("learned_rows");
  return learned_rows_ = backend_->learned_rows();
}

at::Tensor PassState::dense_features() {
  if (!dense_features_.defined()) dense_features_ = backend_->dense_features();
  return dense_features_;
}

bool PassState::is_features(const Rows& h) const {
  return !settings_.hides_edges && h.pattern_ == nullptr &&
         (h.features_of_ != nullptr || (dense_features_.defined() && h.values_.is_same(dense_features_)));
}

const Step& PassState::step(int index) {
  if (index < 0 || index >= kMaxSteps)
    throw ContractError(fmt::format("block {} is outside [0, {})", index, kMaxSteps));
  return backend_->step(index);
}

at::Tensor PassState::fetch_once(int step, const at::Tensor& h) {
  std::erase_if(fetched_, [&](const Fetched& one) { return one.step != step; });
  for (const Fetched& one : fetched_) {
    if (one.h.is_same(h) && one.version == h._version() && one.with_gradient == is_trained(h)) return one.sources;
  }
  fetched_.push_back({step, h, h._version(), is_trained(h), backend_->fetch_sources(step, h, {})});
  return fetched_.back().sources;
}

at::Tensor PassState::reduced(int step, const std::function<at::Tensor()>& reduce) {
  at::Tensor rows =
      settings_.in_blocks == nullptr ? reduce() : settings_.in_blocks->next(backend_->schedule(), step, reduce);
  reduced_bytes_[step] += static_cast<double>(rows.size(1) * rows.element_size());
  return rows;
}

Epilogue PassState::epilogue_of(const Activation& activation) {
  Epilogue epilogue{.relu = activation.relu, .ids = backend_->schedule().ids};
  if (activation.dropout == nullptr || !activation.dropout->is_training()) return epilogue;

  const std::string& path = DropoutAccess::path(*activation.dropout);
  if (path.empty()) throw ContractError("a Dropout is not part of the model; pass it to register_module");
  log_.add("dropout");

  const int fixed_use = DropoutAccess::use(*activation.dropout);
  epilogue.key = hash_of(path, settings_.dropout_seed);
  for (int use = fixed_use > 0 ? fixed_use : ++dropout_uses_[path]; use > 0; --use) epilogue.key = mix(epilogue.key, 0);
  epilogue.drop_probability = static_cast<float>(activation.dropout->probability());
  return epilogue;
}

}  // namespace graft
