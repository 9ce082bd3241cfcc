#include "runtime/src/model/tracing/tracing_backend.hpp"

#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>
#include <ATen/record_function.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

#include <graft/core/error.hpp>

#include "core/src/graph/degrees.hpp"
#include "runtime/src/model/arguments.hpp"
#include "runtime/src/model/layer_access.hpp"

namespace graft {
namespace {

/// Each block has one target fewer than inputs, so that a tensor's size tells which it is.
constexpr Index kTracedRows = kMaxSteps + 1;

[[noreturn]] void refuse_both_kinds(int step) {
  throw ContractError(fmt::format("block {} is used both by relation and with all edges alike; use one kind", step));
}

/// One vertex's row and one partial sum, there and back.
double packed_bytes_of(const StepWork& step) {
  double bytes = 0;
  for (const PassWork& pass : {step.forward, step.backward})
    bytes += pass.of_vertex.packed_as(Compression::none) + pass.of_sum.packed_as(Compression::none);
  return bytes;
}

Schedule sample_schedule() {
  Schedule schedule;
  for (Index row = 0; row < kTracedRows; ++row) schedule.rows.push_back(LocalRow{row});
  return schedule;
}

}  // namespace

TracingBackend::TracingBackend(const DatasetInfo& info, FeatureNeeds::Form form, TensorUses& uses,
                               TensorWorkMeter& meter)
    : feature_density_(info.features.density),
      edge_feature_width_(info.schema.edge_features),
      learned_width_(info.schema.learned_width),
      relations_(info.schema.types.relation_count()),
      uses_(&uses),
      meter_(&meter),
      features_{.form = form,
                .width = info.features.width + info.schema.times.features(),
                .pattern = {std::vector<std::int64_t>(kTracedRows + 1)}},
      schedule_(sample_schedule(),
                {.vertices = std::vector<GlobalId>(kTracedRows), .owned = std::vector<std::uint8_t>(kTracedRows)},
                features_) {}

PreparedSchedule& TracingBackend::schedule() { return schedule_; }

const Step& TracingBackend::step(int index) {
  while (index >= count_of(steps_)) add_step();
  return sample_.step(index);
}

void TracingBackend::add_step() {
  constexpr int kEdgesPerTarget = 3;  // so that no count of edges is also a count of rows
  Step added{.inputs = kTracedRows - count_of(steps_), .targets = kTracedRows - count_of(steps_) - 1};
  for (Index target = 0; target < added.targets; ++target) {
    added.block.local.columns.insert(added.block.local.columns.end(), kEdgesPerTarget, target);
    added.block.local.end_row();
    added.block.ghost.end_row();
    added.bundles.columns.push_back(target);  // so that it also serves by relation
  }
  while (added.bundles.rows() < relations_) added.bundles.end_row();
  schedule_.steps.push_back(std::make_shared<PreparedStep>(std::move(added)));
  steps_.emplace_back();
}

void TracingBackend::use_loops(int step, SelfLoops loops) {
  if (steps_[step].work.by_relation) refuse_both_kinds(step);
  if (std::exchange(steps_[step].loops, loops).value_or(loops) == loops) return;
  throw ContractError(fmt::format(
      "block {} is used both with added self loops (Reduce::symmetric, Loops::one_each) and without; use one kind",
      step));
}

void TracingBackend::use_relations(int step) {
  if (steps_[step].loops) refuse_both_kinds(step);
  steps_[step].work.by_relation = true;
}

void TracingBackend::use_edges(int step) { steps_[step].work.linear = false; }

void TracingBackend::use_whole_targets(int step) { steps_[step].work.takes_sums = false; }

at::Tensor TracingBackend::dense_features() {
  reads_dense_features_ = true;
  return meter_->follow(at::zeros({kTracedRows, features_.width}, at::kFloat), 0, TensorWork::kInputs);
}

at::Tensor TracingBackend::learned_rows() {
  const bool trains = at::GradMode::is_enabled();
  lookup_ = cost_of_learned_rows(static_cast<double>(learned_width_), trains);
  return meter_->follow(at::zeros({kTracedRows, learned_width_}, at::kFloat).requires_grad_(trains), 0,
                        TensorWork::kInputs);
}

at::Tensor TracingBackend::degrees() {
  uses_degrees_ = true;
  return at::ones({kTracedRows, DegreeTable::kColumns}, at::kFloat);
}

at::Tensor TracingBackend::propagate(int step, const Rows& h, const Reduction& reduction, const Parameters& parameters,
                                     const Epilogue& epilogue) {
  // Whether a reduction of the features reads them is known only at the end, since it may be precomputed.
  if (!reduction.is_of_features) input_of(h, parameters.weight);
  if (uses_weights(reduction.weighting)) uses_edge_weights_ = true;
  Call call{shape_of(h, parameters, epilogue), reduction};
  call.shape.propagates = true;
  return record(step, call, h, parameters, epilogue);
}

at::Tensor TracingBackend::propagate_by_relation(int step, const at::Tensor& h, const Reduction& reduction,
                                                 const Parameters& parameters, const Epilogue& epilogue) {
  if (uses_weights(reduction.weighting)) uses_edge_weights_ = true;
  at::Tensor targets;
  at::Tensor sums;
  {
    const std::shared_ptr paused = meter_->pause();
    add_relation_cost(shape_of(h, {.weight = parameters.weight[0]}, {}), reduction.is_of_features, steps_[step].work);
    targets = h.narrow(0, 0, h.size(0) - 1);
    sums = meter_->follow(targets.matmul(parameters.weight[0].t()) * 0, step, TensorWork::kTargets);
  }
  if (parameters.root_weight.defined())
    sums = transform(step, targets, {.weight = parameters.root_weight}, {}).add_(sums);
  return transform(step, sums, {.bias = parameters.bias}, epilogue);
}

at::Tensor TracingBackend::transform(int step, const Rows& h, const Parameters& parameters, const Epilogue& epilogue) {
  input_of(h, parameters.weight);  // which asks for dense features if it needs them
  Call call{shape_of(h, parameters, epilogue)};
  call.shape.on_inputs = h.size() == kTracedRows - step;
  return record(step, call, h, parameters, epilogue);
}

bool TracingBackend::read_all(int step, const at::Tensor& h) {
  const bool on_inputs = h.size(0) == kTracedRows - step;
  complete_level_ = std::max(complete_level_, on_inputs ? step : step + 1);
  return on_inputs;
}

Statistics TracingBackend::statistics(int step, const at::Tensor& h) {
  read_all(step, h);
  const at::Tensor zeros = at::zeros({h.size(1)}, at::kFloat);
  return {zeros, zeros + 1, at::ones({}, at::kFloat)};
}

at::Tensor TracingBackend::normalize(int step, const at::Tensor& h, const Standardization& /*by*/,
                                     const Parameters& parameters, const Epilogue& epilogue) {
  add_normalization_cost(static_cast<double>(h.size(1)), read_all(step, h), is_trained(h), steps_[step].work);
  return transform(step, h, {.bias = parameters.weight + parameters.bias}, epilogue);
}

at::Tensor TracingBackend::mean_over_vertices(int step, const at::Tensor& h, std::int64_t vertices) {
  add_statistic_cost(static_cast<double>(h.size(1)), read_all(step, h), is_trained(h), steps_[step].work);
  const std::shared_ptr paused = meter_->pause();
  return sample_.mean_over_vertices(step, h, vertices);
}

at::Tensor TracingBackend::fetch_sources(int step, const Rows& h, const at::Tensor& weight) {
  steps_[step].fetches.push_back(shape_of(h, {.weight = weight}, {}));
  return weight.defined() ? transform(step, h, {.weight = weight}, {}) : at::Tensor(h);
}

at::Tensor TracingBackend::on_edges(int step, EdgeOperation operation, Rule::Tensors inputs) {
  add_edge_cost(operation.effort, static_cast<double>(inputs.back().size(1)), is_trained(inputs.back()),
                steps_[step].work);
  const std::shared_ptr paused = meter_->pause();
  const at::Tensor result = sample_.on_edges(step, std::move(operation), std::move(inputs));
  return meter_->follow(result, step, result.size(0) < kTracedRows - step ? TensorWork::kTargets : TensorWork::kEdges);
}

at::Tensor TracingBackend::drop_on_edges(int step, int relation, const at::Tensor& values, Epilogue dropout) {
  const double share = relation == kAllRelations ? 1 : 1.0 / relations_;
  add_edge_cost(EdgeOperations::kDropoutEffort, share * static_cast<double>(values.size(1)), is_trained(values),
                steps_[step].work);
  const std::shared_ptr paused = meter_->pause();
  return meter_->follow(sample_.drop_on_edges(step, relation, values, dropout), step, TensorWork::kEdges);
}

at::Tensor TracingBackend::edge_weights(int step) {
  uses_edge_weights_ = true;
  return sample_.edge_weights(step);
}

at::Tensor TracingBackend::edge_features(int step) {
  // Those of the evaluation are held during the training too.
  constexpr EdgeEffort kEffort{.streamed = 1, .stored = 2};
  if (steps_with_edge_features_.insert(step).second)
    add_edge_cost(kEffort, static_cast<double>(edge_feature_width_), false, steps_[step].work);
  return at::zeros({schedule_.edges(step)->size(), edge_feature_width_}, at::kFloat);
}

void TracingBackend::note_work(int step, const TensorWork& work) {
  counts_own_work_ = true;
  add_tensor_cost(work, steps_[step].work);
}

void TracingBackend::add_metered_work() {
  if (counts_own_work_) return;
  for (const auto& [step, work] : meter_->work()) add_tensor_cost(work, steps_.at(step).work);
}

void TracingBackend::offer_embedding(const std::string& name, const Rows& h) {
  if (name.empty() || name.find('/') != std::string::npos)
    throw ContractError("an embedding's name becomes part of a file name; it is not empty, and has no /");
  embedding_widths_[name] = at::Tensor(h).size(1);
}

OperationShape TracingBackend::shape_of(const Rows& h, const Parameters& parameters, const Epilogue& epilogue) const {
  const at::Tensor& stored = RowsAccess::stored(h);
  OperationShape shape;
  shape.sparse = RowsAccess::pattern(h) != nullptr;
  shape.input_gradient = is_trained(stored);
  shape.trains = shape.input_gradient || is_trained(parameters.weight) || is_trained(parameters.root_weight) ||
                 is_trained(parameters.bias);
  shape.in = static_cast<double>(h.width());
  shape.out = static_cast<double>(parameters.weight.defined() ? parameters.weight.size(0) : h.width());
  shape.weights = (parameters.weight.defined() ? 1 : 0) + (parameters.root_weight.defined() ? 1 : 0);
  if (shape.sparse || !stored.defined()) shape.in_density = feature_density_;
  for (const Result& result : results_) {
    if (!result.rows.is_same(stored)) continue;
    shape.in_density = result.density;
    shape.is_rectified = result.is_rectified;
  }
  shape.out_density = density_after(epilogue.relu, epilogue.drop_probability);
  shape.kept_share = 1 - epilogue.drop_probability;
  return shape;
}

at::Tensor TracingBackend::record(int step, const Call& call, const Rows& h, const Parameters& parameters,
                                  const Epilogue& epilogue) {
  const at::Tensor& stored = RowsAccess::stored(h);
  const OperationShape& shape = call.shape;
  steps_[step].calls.push_back(call);

  uses_->note_weight(parameters.weight, step);
  uses_->note_weight(parameters.root_weight, step);
  uses_->note_weight(parameters.bias, 0);
  uses_->note_weight(stored, 0);

  const at::DisableRecordFunctionGuard not_the_models_own;
  at::Tensor result = at::zeros({shape.propagates ? h.size() - 1 : h.size(), std::llround(shape.out)}, at::kFloat);
  for (const at::Tensor& input : {stored, parameters.weight, parameters.root_weight, parameters.bias}) {
    if (is_trained(input)) result = result + (0 * input.sum());  // autograd sees what it depends on
  }
  results_.push_back({result, shape.out_density, epilogue.relu});
  return meter_->follow(result, step, shape.on_inputs ? TensorWork::kInputs : TensorWork::kTargets);
}

StepWork TracingBackend::work_of(const TracedStep& step, bool sends_first) {
  StepWork work = step.work;
  work.loops = step.loops.value_or(SelfLoops::keep);
  work.precomputed =
      work.linear && std::ranges::any_of(step.calls, [](const Call& call) { return call.shape.propagates; }) &&
      std::ranges::all_of(step.calls,
                          [](const Call& call) { return !call.shape.propagates || call.reduction.is_of_features; });
  const auto on_its_side = [&](OperationShape shape) {
    shape.sends_first = sends_first;
    return shape;
  };
  for (const Call& call : step.calls) add_operation_cost(on_its_side(call.shape), work);
  for (const OperationShape& fetch : step.fetches) add_fetch_cost(on_its_side(fetch), work);
  return work;
}

Workload TracingBackend::finish(FeatureNeeds& needs) const {
  Workload workload{.complete_level = complete_level_};
  bool reads_features = reads_dense_features_;
  for (const TracedStep& step : steps_) {
    StepWork& work = workload.steps.emplace_back(work_of(step, false));
    if (const StepWork other = work_of(step, true); packed_bytes_of(other) < packed_bytes_of(work)) {
      work.sent_first = {other.forward, other.backward};
      work.target_bytes += other.sum_bytes - work.sum_bytes;
    }
    for (const auto& [shape, reduction] : step.calls) {
      if (shape.sparse) needs.form = FeatureNeeds::kSparse;
      if (reduction.is_of_features && work.precomputed) needs.precomputed.insert(reduction.weighting);
      reads_features = reads_features || (reduction.is_of_features && (!work.precomputed || shape.weights > 1));
    }
  }
  if (lookup_) workload.add(*lookup_);
  if (reads_features) needs.form = FeatureNeeds::kDense;
  return workload;
}

}  // namespace graft
