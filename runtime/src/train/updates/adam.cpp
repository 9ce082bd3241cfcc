#include "runtime/src/train/updates/adam.hpp"

#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <graft/core/error.hpp>

#include "runtime/src/device/tensors.hpp"
#include "runtime/src/model/weights.hpp"
#include "runtime/src/train/updates/learning_rate.hpp"

namespace graft {

Adam::Adam(std::vector<at::Tensor> parameters, const TrainOptions& options, Gpu* gpu)
    : parameters_(std::move(parameters)), states_(parameters_.size()), options_(&options), gpu_(gpu) {}

double Adam::rate(std::int64_t epoch) const { return learning_rate(*options_, epoch); }

AdamState& Adam::started_state(std::size_t index) {
  AdamState& state = states_[index];
  for (at::Tensor* moment : {&state.mean, &state.square}) {
    if (!moment->defined())
      *moment = at::zeros(parameters_[index].sizes(), parameters_[index].options().dtype(at::kFloat));
  }
  return state;
}

AdamRates Adam::rates() const {
  return {rate(epoch_), options_->weight_decay, options_->optimizer == OptimizerKind::adamw};
}

void Adam::step() {
  for (std::size_t index = 0; index < parameters_.size(); ++index) {
    if (!parameters_[index].grad().defined()) continue;
    AdamState& state = started_state(index);
    ++state.steps;
    adam_step(gpu_, parameters_[index], state, rates());
  }
}

void Adam::step_rows(const SelectedRows& rows) {
  if (!rows.values.grad().defined()) return;
  AdamState& state = started_state(0);
  ++state.steps;
  adam_step(gpu_, parameters_.front(), rows, state, rates());
}

/// Once a second moment has overflowed, its parameter never moves again.
bool Adam::is_finite() const {
  return std::ranges::all_of(
      states_, [](const AdamState& state) { return !state.square.defined() || has_finite_values(state.square); });
}

void Adam::save(TrainingState& state) const {
  for (const AdamState& own : states_)
    state.moments.push_back(own.steps == 0 ? Moments()
                                           : Moments{own.steps, values_of(own.mean), values_of(own.square)});
}

void Adam::restore(const TrainingState& state) {
  if (state.moments.size() != parameters_.size())
    throw InputError("the checkpoint is of a run with an optimizer of its own; resume with that optimizer");
  for (std::size_t index = 0; index < parameters_.size(); ++index) {
    const Moments& moments = state.moments[index];
    const auto like_parameter = [&](const std::vector<float>& values) {
      return at::tensor(values, parameters_[index].options().dtype(at::kFloat)).view(parameters_[index].sizes());
    };
    states_[index] = moments.steps == 0
                         ? AdamState()
                         : AdamState{like_parameter(moments.mean), like_parameter(moments.square), moments.steps};
  }
}

}  // namespace graft
