#include "runtime/src/model/trace.hpp"

#include <ATen/record_function.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <numeric>

#include <graft/core/error.hpp>

#include "runtime/src/model/pass_state.hpp"

namespace graft {
namespace {

/// Features with fewer non-zeros than this are held sparse.
constexpr double kSparseBelow = 0.125;
/// ReLU lets half of the values through at first, and often more as a model learns.
constexpr double kReluDensity = 0.55;
constexpr double kValueBytes = sizeof(float);
/// Taking a value from memory through a tile, or back, relative to reading it in an aggregation.
constexpr double kStreamFactor = 1.4;
/// The softmax and its gradient, for one class of one vertex.
constexpr Work kLossWork{.flops = 500};

Work stream(double values) { return {.bytes = values * kValueBytes * kStreamFactor}; }

/// One row's product, whose left side has this density.
Work product(double in, double out, double density) { return {.flops = 2 * in * out * relative_product_cost(density)}; }

Schedule sample_schedule() {
  Schedule schedule{std::vector<Index>(Tracer::kRows)};
  std::iota(schedule.rows.begin(), schedule.rows.end(), 0);
  return schedule;
}

struct TracedPass {
  Tracer tracer;
  std::vector<std::string> calls;
  Embeddings embeddings;
};

TracedPass trace_pass(Model& model, const DatasetInfo& info, FeatureNeeds::Form form, bool training, TensorUses& uses) {
  const FeatureStore store{form, info.features.width, make_buffer<float>(Tracer::kRows * info.features.width),
                           Csr{std::vector<std::int64_t>(Tracer::kRows + 1)}};
  std::fill_n(store.dense.get(), Tracer::kRows * store.width, 0.0F);
  const Shard shard{std::vector<GlobalId>(Tracer::kRows), std::vector<std::uint8_t>(Tracer::kRows)};
  PreparedSchedule program(sample_schedule(), shard, store);
  TracedPass traced{Tracer(info.features, uses)};
  const at::AutoGradMode grad_mode(training);
  model.train(training);
  PassState pass(model, program, {.info = &info, .tracer = &traced.tracer, .embeddings = &traced.embeddings});
  pass.run();
  traced.calls = pass.log().calls();
  return traced;
}

}  // namespace

Step Tracer::add_step() {
  constexpr int kEdgesPerTarget = 3;  // so that no count of edges is also a count of rows
  calls_.emplace_back();
  loops_.emplace_back();
  noted_.steps.emplace_back();
  Step step{kRows + 1 - count_of(calls_), kRows - count_of(calls_)};
  for (Index target = 0; target < step.targets; ++target) {
    step.block.local.columns.insert(step.block.local.columns.end(), kEdgesPerTarget, target);
    step.block.local.end_row();
    step.block.ghost.end_row();
  }
  return step;
}

void Tracer::note_loops(int step, SelfLoops loops) {
  if (loops_[step].value_or(loops) != loops) {
    throw ContractError(fmt::format(
        "block {} is used both with added self loops (Reduce::symmetric, Loops::one_each) and without; use one kind",
        step));
  }
  loops_[step] = loops;
}

void Tracer::note_edge_work(int step, const Effort& effort, const at::Tensor& input) {
  StepWork& work = noted_.steps[step];
  work.linear = false;
  work.forward.row_bytes += effort.exchanged * kValueBytes;
  work.forward.per_edge += stream(effort.streamed);
  work.edge_bytes += effort.stored * kValueBytes;
  if (!is_trained(input)) return;
  work.backward.row_bytes += effort.exchanged * kValueBytes;
  work.backward.per_edge += stream(effort.streamed);
}

void Tracer::note_statistic(int step, const at::Tensor& h) {
  // With the element-wise work that goes with it in a norm.
  constexpr double kPasses = 6;
  const bool on_inputs = h.size(0) == kRows - step;
  const auto width = static_cast<double>(h.size(1));
  StepWork& work = noted_.steps[step];
  noted_.complete_level = std::max(noted_.complete_level, on_inputs ? step : step + 1);
  (on_inputs ? work.forward.per_input : work.forward.per_target) += stream(kPasses * width);
  (on_inputs ? work.input_bytes : work.target_bytes) += width * kValueBytes;
  if (is_trained(h)) (on_inputs ? work.backward.per_input : work.backward.per_target) += stream(2 * kPasses * width);
}

at::Tensor Tracer::propagate(int step, const Rows& h, bool constant, Weighting weighting, const Parameters& parameters,
                             const Epilogue& epilogue) {
  note_loops(step, loops_of(weighting));
  if (uses_weights(weighting)) note_edge_weights();
  return record(step, {.propagates = true, .constant = constant, .weighting = weighting}, h, parameters, epilogue);
}

at::Tensor Tracer::transform(int step, const Rows& h, const Parameters& parameters, const Epilogue& epilogue) {
  return record(step, {.on_inputs = h.size() == kRows - step}, h, parameters, epilogue);
}

at::Tensor Tracer::record(int step, Call call, const Rows& h, const Parameters& parameters, const Epilogue& epilogue) {
  const at::Tensor& stored = RowsAccess::stored(h);
  const std::int64_t out_width = parameters.weight.defined() ? parameters.weight.size(0) : h.width();
  call.sparse = RowsAccess::pattern(h) != nullptr;
  call.input_gradient = is_trained(stored);
  call.trains = call.input_gradient || is_trained(parameters.weight) || is_trained(parameters.root_weight) ||
                is_trained(parameters.bias);
  call.in = static_cast<double>(h.width());
  call.out = static_cast<double>(out_width);
  call.weights = (parameters.weight.defined() ? 1 : 0) + (parameters.root_weight.defined() ? 1 : 0);
  if (call.sparse || !stored.defined()) call.in_density = features_.density;
  for (const auto& [result, density] : densities_) {
    if (result.is_same(stored)) call.in_density = density;
  }
  call.out_density = (epilogue.relu ? kReluDensity : 1) * (1 - epilogue.drop_probability);
  calls_[step].push_back(call);

  uses_->note_weight(parameters.weight, step);
  uses_->note_weight(parameters.root_weight, step);
  uses_->note_weight(parameters.bias, 0);
  uses_->note_weight(stored, 0);
  const at::DisableRecordFunctionGuard not_the_models_own;
  at::Tensor result = at::zeros({call.propagates ? h.size() - 1 : h.size(), out_width}, at::kFloat);
  for (const at::Tensor& input : {stored, parameters.weight, parameters.root_weight, parameters.bias}) {
    if (is_trained(input)) result = result + (0 * input.sum());  // autograd sees what it depends on
  }
  densities_.emplace_back(result, call.out_density);
  return result;
}

/// Follows what the operations do, product by product.
void Tracer::add_cost(const Call& call, StepWork& step) {
  const double in = call.in;
  const double out = call.out;
  const bool exchanges = call.propagates && !step.precomputed;
  const Work read_input = stream(call.sparse ? 2 * in * call.in_density : in);
  const Work on_input = call.sparse ? Work{.flops = 6 * in * out * call.in_density} : product(in, out, call.in_density);
  const Work on_gradient = product(in, out, call.out_density);
  const double input_gradients = call.input_gradient ? 1 : 0;
  Work forward = stream(out);
  Work backward = stream(call.out_density < 1 ? 2 * out : out);
  if (exchanges && (call.weights == 0 || multiplies_first(std::llround(in), std::llround(out), call.sparse))) {
    const Work product_forward = read_input + on_input + stream(out);
    const Work product_backward = product_forward + (input_gradients * (product(in, out, 1) + stream(in)));
    if (call.weights > 0) step.forward.per_input += product_forward;
    if (call.weights > 0 && call.trains) step.backward.per_input += product_backward;
    if (call.weights > 0 && call.trains) step.weight_gradients_per_input += product_forward;
    if (call.weights > 1) forward += product_forward;
    if (call.weights > 1) backward += product_backward + (input_gradients * stream(in));
    step.forward.row_bytes += out * kValueBytes;
    if (call.input_gradient || (call.trains && call.weights > 0)) step.backward.row_bytes += out * kValueBytes;
  } else {
    forward += std::max(1, call.weights) * read_input;
    if (call.weights > 0) forward += call.propagates ? product(in, out, 1) : on_input;
    if (call.weights > 1) forward += on_input;
    const Work weight_gradients = call.weights * (read_input + (call.out_density < 1 ? on_gradient : on_input));
    backward += weight_gradients + (call.weights * input_gradients * (on_gradient + stream(in)));
    if (call.trains)
      (call.on_inputs ? step.weight_gradients_per_input : step.weight_gradients_per_target) += weight_gradients;
    if (exchanges) {
      step.forward.row_bytes += in * kValueBytes;
      step.backward.row_bytes += input_gradients * in * kValueBytes;
      if (call.trains) step.sum_bytes += in * kValueBytes;
    }
  }
  (call.on_inputs ? step.forward.per_input : step.forward.per_target) += forward;
  (call.on_inputs ? step.input_bytes : step.target_bytes) += out * kValueBytes;
  if (!call.trains) return;
  (call.on_inputs ? step.backward.per_input : step.backward.per_target) += backward;
  step.gradient_bytes += ((call.weights * in) + 1) * out * kValueBytes;
}

Workload Tracer::finish(FeatureNeeds& needs) const {
  Workload workload = noted_;
  bool reads_features = reads_dense_features_;
  for (std::size_t index = 0; index < calls_.size(); ++index) {
    const std::vector<Call>& calls = calls_[index];
    StepWork& step = workload.steps[index];
    step.loops = loops_[index].value_or(SelfLoops::keep);
    step.precomputed = step.linear && std::ranges::any_of(calls, &Call::propagates) &&
                       std::ranges::all_of(calls, [](const Call& call) { return !call.propagates || call.constant; });
    for (const Call& call : calls) {
      add_cost(call, step);
      if (call.sparse) needs.form = FeatureNeeds::kSparse;
      if (call.constant && step.precomputed) needs.precomputed.insert(call.weighting);
      reads_features = reads_features || (call.constant && (!step.precomputed || call.weights > 1));
    }
  }
  if (reads_features) needs.form = FeatureNeeds::kDense;
  return workload;
}

Trace trace_model(Model& model, const DatasetInfo& info) {
  TensorUses uses;
  const auto trace_both = [&](FeatureNeeds::Form form) {
    return std::pair(trace_pass(model, info, form, true, uses), trace_pass(model, info, form, false, uses));
  };
  const bool may_be_sparse = info.features.density < kSparseBelow;
  auto passes = trace_both(may_be_sparse ? FeatureNeeds::kSparse : FeatureNeeds::kDense);
  if (may_be_sparse && (passes.first.tracer.reads_dense_features() || passes.second.tracer.reads_dense_features()))
    passes = trace_both(FeatureNeeds::kDense);

  Trace trace{.calls = {passes.first.calls, passes.second.calls, passes.second.calls},
              .uses_edge_weights = passes.first.tracer.uses_edge_weights() || passes.second.tracer.uses_edge_weights()};
  for (const auto& [name, rows] : passes.second.embeddings) trace.embeddings[name] = rows.size(1);
  Workload training = passes.first.tracer.finish(trace.needs);
  const Workload evaluation = passes.second.tracer.finish(trace.needs);
  const StepWork& first = training.steps.front();
  if (first.precomputed && evaluation.steps.front().precomputed && first.loops != evaluation.steps.front().loops)
    throw ContractError(
        "block 0 reduces the features with added self loops in one kind of pass and without in the other; use one "
        "rule");
  training.steps.back().backward.per_target += static_cast<double>(info.schema.outputs) * kLossWork;
  training.steps.back().target_bytes += 3 * static_cast<double>(info.schema.outputs) * kValueBytes;
  // Parameters that no Block function sees are counted with the first step, whose gradients come last.
  double parameter_bytes = 0;
  for (const at::Tensor& parameter : model.parameters()) {
    parameter_bytes += static_cast<double>(parameter.nbytes());
    const int step =
        trace.first_steps.emplace_back(parameter.requires_grad() ? uses.first_step(parameter).value_or(0) : 0);
    if (step > 0) training.steps.at(step).deferrable_bytes += static_cast<double>(parameter.nbytes());
  }
  training.steps.front().gradient_bytes += std::max(0.0, parameter_bytes - training.gradient_bytes());

  trace.workloads = {training, evaluation, evaluation};
  const double stored_share = trace.needs.form == FeatureNeeds::kSparse  ? 6 * info.features.density
                              : trace.needs.form == FeatureNeeds::kDense ? 1
                                                                         : 0;
  for (Workload& workload : trace.workloads) {
    workload.feature_bytes = (stored_share + static_cast<double>(trace.needs.precomputed.size())) *
                             static_cast<double>(info.features.width) * kValueBytes;
  }
  return trace;
}

}  // namespace graft
