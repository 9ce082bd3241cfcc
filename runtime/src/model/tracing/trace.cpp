#include "runtime/src/model/tracing/trace.hpp"

#include <algorithm>

#include <graft/core/error.hpp>

#include "runtime/src/model/decoders.hpp"
#include "runtime/src/model/pass_state.hpp"
#include "runtime/src/model/tracing/tracing_backend.hpp"

namespace graft {
namespace {

struct TracedPass {
  std::unique_ptr<TracingBackend> backend;
  std::vector<std::string> calls;
  std::map<int, double> reduced_bytes;
};

TracedPass trace_pass(Model& model, const DatasetInfo& info, FeatureNeeds::Form form, bool training, bool hides_edges,
                      TensorUses& uses) {
  TensorWorkMeter meter;
  auto backend = std::make_unique<TracingBackend>(info, form, uses, meter);
  const at::AutoGradMode grad_mode(training);
  model.train(training);
  const std::vector<double> relation_shares = info.relation_shares();
  PassState pass(*backend, {.vertices = info.vertices,
                            .outputs = info.schema.model_outputs(),
                            .learned_width = info.schema.learned_width,
                            .relation_shares = relation_shares,
                            .hides_edges = hides_edges});
  pass.run(model);
  backend->add_metered_work();
  return {.backend = std::move(backend), .calls = pass.log().calls(), .reduced_bytes = pass.reduced_bytes()};
}

void require_one_precomputed_rule(const StepWork& training, const StepWork& evaluation) {
  if (!training.precomputed || !evaluation.precomputed || training.loops == evaluation.loops) return;
  throw ContractError(
      "block 0 reduces the features with added self loops in one kind of pass and without in the other; use one rule");
}

/// Adds the parameters' bytes to the steps, and returns Trace::first_steps.
std::vector<int> count_parameters(const Model& model, const TensorUses& uses, Workload& training) {
  std::vector<int> first_steps;
  double bytes = 0;
  for (const at::Tensor& parameter : model.parameters()) {
    bytes += static_cast<double>(parameter.nbytes());
    const int first_use = parameter.requires_grad() ? uses.first_step(parameter).value_or(0) : 0;
    const int step =
        first_steps.emplace_back(first_use < training.depth() ? first_use : 0);  // evaluation may go deeper
    if (step > 0) training.steps.at(step).deferrable_bytes += static_cast<double>(parameter.nbytes());
  }

  // Parameters that no Block function sees are counted with the first step, whose gradients come last.
  training.steps.front().gradient_bytes += std::max(0.0, bytes - training.gradient_bytes());
  return first_steps;
}

/// For each row that has features.
double feature_bytes(const FeatureNeeds& needs, const FeatureInfo& features) {
  double copies = 0;
  if (needs.form == FeatureNeeds::kSparse) copies = 6 * features.density;
  if (needs.form == FeatureNeeds::kDense) copies = 1;
  return (copies + static_cast<double>(needs.precomputed.size())) * static_cast<double>(features.width) * sizeof(float);
}

}  // namespace

Trace trace_model(Model& model, const DatasetInfo& info, bool hides_edges) {
  TensorUses uses;
  const std::array hides{hides_edges || info.hides_edges(), info.hides_edges()};
  const auto trace_both = [&](FeatureNeeds::Form form) {
    return std::array{trace_pass(model, info, form, true, hides[0], uses),
                      trace_pass(model, info, form, false, hides[1], uses)};
  };
  const bool may_be_sparse = info.features.density < kSparseBelow;
  auto passes = trace_both(may_be_sparse ? FeatureNeeds::kSparse : FeatureNeeds::kDense);
  if (may_be_sparse &&
      std::ranges::any_of(passes, [](const TracedPass& pass) { return pass.backend->reads_dense_features(); }))
    passes = trace_both(FeatureNeeds::kDense);
  const auto& [trained, evaluated] = passes;

  Trace trace{.calls = {trained.calls, evaluated.calls, evaluated.calls},
              .embeddings = evaluated.backend->embedding_widths(),
              .uses_edge_weights = trained.backend->uses_edge_weights() || evaluated.backend->uses_edge_weights(),
              .uses_degrees = trained.backend->uses_degrees() || evaluated.backend->uses_degrees(),
              .hides_edges = {hides[0], hides[1], hides[1]}};
  for (const TracedPass* pass : {&trained, &evaluated, &evaluated})
    trace.edge_feature_steps.push_back(pass->backend->steps_with_edge_features());
  Workload training = trained.backend->finish(trace.needs);
  Workload evaluation = evaluated.backend->finish(trace.needs);
  for (const auto& [step, bytes] : evaluated.reduced_bytes) evaluation.steps[step].reduced_bytes = bytes;
  require_one_precomputed_rule(training.steps.front(), evaluation.steps.front());

  if (Decoder* decoder = decoder_of(model);
      decoder != nullptr && !has_queries(*decoder, at::empty({0, info.schema.model_outputs()}, at::kFloat))) {
    trace.decoder_parameters = 0;
    for (const at::Tensor& parameter : decoder->parameters()) *trace.decoder_parameters += parameter.numel();
  }
  trace.first_steps = count_parameters(model, uses, training);
  for (const at::Tensor& parameter : model.parameters())
    trace.is_only_in_blocks.push_back(uses.first_step(parameter).has_value());
  training.feature_bytes = evaluation.feature_bytes = feature_bytes(trace.needs, info.features);
  training.has_sparse_features = evaluation.has_sparse_features = trace.needs.form == FeatureNeeds::kSparse;
  trace.workloads = {training, evaluation, evaluation};
  return trace;
}

}  // namespace graft
