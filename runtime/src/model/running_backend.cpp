#include "runtime/src/model/running_backend.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/ones.h>
#include <spdlog/fmt/fmt.h>

#include <torch/csrc/autograd/function.h>
#include <graft/core/error.hpp>

#include "core/src/graph/degrees.hpp"
#include "runtime/src/model/arguments.hpp"
#include "runtime/src/ops/relation_operations.hpp"
#include "runtime/src/ops/shared_rows.hpp"

#include <algorithm>

namespace graft {
at::Tensor RunningBackend::run(const OperationPtr& operation, const Operands& operands) {
  at::Tensor result = run_with_autograd(operation, operands.input.values, operands.parameters);
  if (operands.epilogue.relu && result.grad_fn()) rectifiers_.insert(result.grad_fn()->sequence_nr());
  return result;
}

Propagation RunningBackend::propagation(int step, PreparedStep& prepared, Weighting weighting,
                                        const Input& input) const {
  return {.prepared = &prepared,
          .weighting = weighting,
          .exchange = exchange_,
          .is_rectified = input.values.grad_fn() && rectifiers_.contains(input.values.grad_fn()->sequence_nr()),
          .sends_first = input.pattern == nullptr && std::ranges::count(exchange_.steps_sent_first, step) > 0};
}

PreparedSchedule& RunningBackend::schedule() { return *schedule_; }

const Step& RunningBackend::step(int index) {
  if (index < schedule_->hop_count()) return schedule_->steps[index]->step();
  throw ContractError(
      fmt::format("the model asks for block {}, but used only {} when it was traced", index, schedule_->hop_count()));
}

void RunningBackend::use_loops(int step, SelfLoops loops) {
  if (loops == this->step(step).loops && !this->step(step).is_by_relation()) return;
  throw ContractError(fmt::format("the model uses block {} with other self loops than when it was traced", step));
}

void RunningBackend::use_relations(int step) {
  if (this->step(step).is_by_relation()) return;
  throw ContractError(fmt::format("the model uses block {} by relation, which it did not when it was traced", step));
}

void RunningBackend::use_edges(int /*step*/) {}

void RunningBackend::use_whole_targets(int step) {
  if (this->step(step).splits_targets)
    throw InputError(
        fmt::format("the plan puts a vertex's edges in block {} on several ranks, and this model needs them on one; "
                    "plan again for this model",
                    step));
}

at::Tensor RunningBackend::dense_features() {
  if (schedule_->features->form == FeatureNeeds::kDense) return schedule_->dense_features();
  throw ContractError("the model reads the features as a tensor, which it did not when it was traced");
}

at::Tensor RunningBackend::learned_rows() {
  PreparedStep* const lookup = schedule_->find(StepKind::lookup);
  if (lookup == nullptr) throw ContractError("the model reads the learned rows, which it did not when it was traced");
  return fetch_rows(exchange_, *lookup, hooks_.learned_rows);
}

at::Tensor RunningBackend::degrees() {
  const FeatureStore& store = *schedule_->features;
  if (store.history ? store.history->out.relations.rows() == schedule_->shard_rows
                    : std::ssize(store.degrees) == schedule_->shard_rows * DegreeTable::kColumns)
    return schedule_->degrees();
  throw ContractError("the model reads the degrees, which it did not when it was traced");
}

at::Tensor RunningBackend::precomputed_aggregation(Weighting weighting) const {
  const auto& sums = schedule_->features->precomputed;
  if (const auto found = sums.find(weighting); found != sums.end())
    return schedule_->select(found->second.get(), schedule_->features->width);
  throw ContractError("the model reduces the features in another way than when it was traced");
}

Operands RunningBackend::operands_of(Input input, const Parameters& parameters, const Epilogue& epilogue) const {
  for (const at::Tensor& weight : {parameters.weight, parameters.root_weight}) {
    if (hooks_.before_use && weight.defined()) hooks_.before_use(weight);
  }
  return {.input = std::move(input),
          .parameters = parameters,
          .epilogue = epilogue,
          .stream = hooks_.stream,
          .offloads = exchange_.offloads};
}

at::Tensor RunningBackend::propagate(int step, const Rows& h, const Reduction& reduction, const Parameters& parameters,
                                     const Epilogue& epilogue) {
  PreparedStep& prepared = *schedule_->steps[step];
  if (!prepared.step().precomputed) {
    const Operands operands = operands_of(input_of(h, parameters.weight), parameters, epilogue);
    return run(make_propagation(operands, propagation(step, prepared, reduction.weighting, operands.input)), operands);
  }

  const at::Tensor sums = precomputed_aggregation(reduction.weighting).narrow(0, 0, prepared.step().targets);
  const Operands operands = operands_of(dense_input(sums), parameters, epilogue);
  if (!parameters.weight.defined()) return run(make_activation(device(), operands), operands);
  return run(make_linear(device(), operands, parameters.root_weight.defined() ? at::Tensor(h) : at::Tensor()),
             operands);
}

at::Tensor RunningBackend::propagate_by_relation(int step, const at::Tensor& h, const Reduction& reduction,
                                                 const Parameters& parameters, const Epilogue& epilogue) {
  const std::shared_ptr<const MergedBundles> merged = schedule_->merged_bundles(step, reduction.weighting);
  const Operands operands = operands_of(dense_input(h), parameters, epilogue);
  const Propagation over =
      propagation(step, merged ? *merged->step : *schedule_->steps[step], reduction.weighting, operands.input);
  at::Tensor known_sums;
  if (reduction.is_of_features) {
    at::Tensor& kept = schedule_->bundles_of_features[reduction.weighting];
    if (!kept.defined()) kept = make_propagation(operands_of(operands.input, {}, {}), over)->forward();
    known_sums = kept;
  }
  return run(make_propagation_by_relation(operands, over, merged, known_sums), operands);
}

at::Tensor RunningBackend::transform(int /*step*/, const Rows& h, const Parameters& parameters,
                                     const Epilogue& epilogue) {
  const Operands operands = operands_of(input_of(h, parameters.weight), parameters, epilogue);
  return run(parameters.weight.defined() ? make_linear(device(), operands) : make_activation(device(), operands),
             operands);
}

at::Tensor RunningBackend::mean_over_vertices(int /*step*/, const at::Tensor& h, std::int64_t vertices) {
  const at::Tensor owned = schedule_->owned.narrow(0, 0, h.size(0));
  if (!schedule_->restriction) return sum_over_ranks(exchange_, owned.matmul(h) / static_cast<double>(vertices));
  const at::Tensor sums = sum_over_ranks(exchange_, at::cat({owned.matmul(h), owned.sum(0, true)}));
  return sums.slice(0, 0, -1) / sums[-1].detach();
}

Statistics RunningBackend::statistics(int /*step*/, const at::Tensor& h) {
  require_device(device(), h);
  return statistics_of(exchange_, h, schedule_->owned.narrow(0, 0, h.size(0)));
}

at::Tensor RunningBackend::normalize(int /*step*/, const at::Tensor& h, const Standardization& by,
                                     const Parameters& parameters, const Epilogue& epilogue) {
  const Operands operands = operands_of(dense_input(h), parameters, epilogue);
  return run(make_normalization(exchange_, operands, by, schedule_->owned), operands);
}

at::Tensor RunningBackend::fetch_sources(int step, const Rows& h, const at::Tensor& weight) {
  PreparedStep* const fetch = schedule_->edges(step)->fetch.get();
  if (fetch == nullptr) return weight.defined() ? transform(step, h, {.weight = weight}, {}) : at::Tensor(h);

  const Operands operands = operands_of(input_of(h, weight), {.weight = weight}, {});
  const Propagation over = propagation(step, *fetch, Weighting::sum, operands.input);
  if (weight.defined() && over.sends_first) return transform(step, fetch_sources(step, h, {}), {.weight = weight}, {});
  return run(make_product_and_propagation(operands, over), operands);
}

at::Tensor RunningBackend::on_edges(int /*step*/, EdgeOperation operation, Rule::Tensors inputs) {
  for (const at::Tensor& input : inputs) require_device(device(), input);
  return run_with_autograd(std::move(operation.rule), std::move(inputs));
}

at::Tensor RunningBackend::drop_on_edges(int step, int relation, const at::Tensor& values, Epilogue dropout) {
  dropout.ids = schedule_->edges(step, relation)->keys;
  return transform(step, values, {}, dropout);
}

at::Tensor RunningBackend::edge_weights(int step) {
  const std::shared_ptr<const StepEdges> edges = schedule_->edges(step);
  if (edges->weights.empty()) return at::ones({edges->size(), 1}, floats_on(device()));
  return EdgeOperations(exchange_, edges).column(&StepEdges::weights).clone();
}

at::Tensor RunningBackend::edge_features(int step) {
  if (const auto found = schedule_->edge_features.find(step); found != schedule_->edge_features.end())
    return found->second;
  throw ContractError(
      fmt::format("the model reads the edges' features in block {}, which it did not when it was traced", step));
}

void RunningBackend::note_work(int /*step*/, const TensorWork& /*work*/) {}

void RunningBackend::offer_embedding(const std::string& name, const Rows& h) {
  if (hooks_.embeddings != nullptr && hooks_.embeddings->contains(name)) (*hooks_.embeddings)[name] = h;
}

}  // namespace graft
