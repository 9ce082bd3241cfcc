#include "runtime/src/train/adam.hpp"

#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <graft/core/error.hpp>

#include "runtime/src/device/tensors.hpp"
#include "runtime/src/model/weights.hpp"
#include "runtime/src/train/learning_rate.hpp"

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

void Adam::update(const at::Tensor& parameter, const AdamState& state) const {
  const bool decays_values = options_->optimizer == OptimizerKind::adamw;
  if (decays_values) parameter.detach().mul_(1 - (rate(epoch_) * options_->weight_decay));
  adam_step(gpu_, parameter, state, rate(epoch_), decays_values ? 0 : options_->weight_decay);
}

void Adam::step() {
  for (std::size_t index = 0; index < parameters_.size(); ++index) {
    if (!parameters_[index].grad().defined()) continue;
    AdamState& state = started_state(index);
    ++state.steps;
    update(parameters_[index], state);
  }
}

void Adam::step_rows(const at::Tensor& positions, const at::Tensor& rows) {
  if (!rows.grad().defined()) return;
  AdamState& state = started_state(0);
  const AdamState of_rows{state.mean.index_select(0, positions), state.square.index_select(0, positions), ++state.steps};
  update(rows, of_rows);
  parameters_.front().detach().index_copy_(0, positions, rows.detach());
  state.mean.index_copy_(0, positions, of_rows.mean);
  state.square.index_copy_(0, positions, of_rows.square);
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
