#include "runtime/src/job/prepared_rank.hpp"

#include <utility>

#include <ATen/ops/tensor.h>

#include "core/src/util/hash.hpp"
#include "core/src/util/invariant.hpp"
#include "runtime/src/device/process_settings.hpp"
#include "runtime/src/model/pass_state.hpp"

namespace graft {

std::uint64_t dropout_seed(std::int64_t run_seed, std::int64_t update) { return mix(mix(0, run_seed), update); }

PreparedRank::PreparedRank(Platform& platform, TracedModel traced, const DatasetInfo& info, const PlanSummary& plan,
                           Shard shard, FeatureStore features, std::span<const Purpose> purposes, std::int64_t seed)
    : traced_(std::move(traced)),
      vertices_(info.vertices),
      output_width_(info.schema.model_outputs()),
      learned_width_(info.schema.learned_width),
      relation_shares_(info.relation_shares()),
      steps_sent_first_(plan.steps_sent_first),
      features_(std::move(features)),
      device_(platform.device().sibling()) {
  for (const Purpose purpose : purposes) {
    assert_invariant(!shard.schedules.at(purpose).steps.empty(), "the plan has a schedule for each purpose of the job");
    const Schedule& planned = shard.schedules[purpose];
    owned_outputs_[purpose] = std::prev(steps_of(StepKind::lookup, planned.steps).begin())->targets;
    schedules_.try_emplace(purpose, std::move(shard.schedules[purpose]), shard, features_, *device_,
                           plan.collectives.chunk_bytes);
    PreparedSchedule& schedule = schedules_.at(purpose);
    for (const auto& [step, rows] : std::exchange(features_.of_edges[purpose], {})) {
      const std::int64_t width = info.schema.edge_features;
      schedule.edge_features[step] =
          at::tensor(rows, floats_on(*device_))
              .view({width == 0 ? schedule.edges(step)->size() : std::ssize(rows) / width, width});
    }
  }

  const Offload offload = plan.ranks.at(platform.transport().rank()).offload;
  collectives_ = platform.connect(plan.collectives);
  sums_in_buckets_ = platform.uses_nccl();
  exchange_ = {.transport = &platform.transport(),
               .compression = platform.compression(),
               .collectives = collectives_.get(),
               .device = device_.get(),
               .sends_from_device = platform.sends_from_device(),
               .recomputes = plan.recomputes,
               .offloads = offload == Offload::activations,
               .steps_sent_first = steps_sent_first_};
  if (offload != Offload::none && device_->gpu() == nullptr) page_out_constants();
  model().to(torch_device(*device_));
  if (learned_width_ == 0) return;

  std::vector<GlobalId> owned;
  for (std::size_t row = 0; row < shard.vertices.size(); ++row) {
    if (shard.owned[row] != 0) owned.push_back(shard.vertices[row]);
  }
  learned_rows_ = std::make_unique<LearnedRows>(platform.transport(), *device_, info, std::move(owned), seed);
}

void PreparedRank::page_out_constants() {
  for (const auto& [purpose, schedule] : schedules_) {
    for (const std::shared_ptr<PreparedStep>& step : std::span(schedule.steps).first(schedule.hop_count()))
      step->page_out();
  }
  const std::int64_t values = schedules_.begin()->second.shard_rows * features_.width;
  const auto add = [&](const Buffer<float>& matrix) {
    if (matrix) paged_features_.add(std::as_bytes(std::span(matrix.get(), values)));
  };
  add(features_.dense);
  for (const auto& [weighting, sums] : features_.precomputed) add(sums);
}

Restrictor PreparedRank::restrictor(Purpose purpose) const {
  const PreparedSchedule& schedule = schedules_.at(purpose);
  const bool has_moments = features_.history && (features_.history->schema.is_dated || purpose == kTraining);
  return {{schedule.steps, schedule.ids, schedule.is_owned, trace().workloads[purpose].complete_level,
           trace().edge_feature_steps[purpose], has_moments ? &*features_.history : nullptr, schedule.rows},
          mark_messages(purpose)};
}

std::shared_ptr<Scorer> PreparedRank::scorer(const Task& task, const std::string& supervision, Purpose purpose) const {
  return task.scorer(
      {&supervision, purpose, outputs(purpose), schedules_.at(purpose).find(StepKind::pairs), exchange_, &model()});
}

at::Tensor PreparedRank::forward(const PassRequest& request, TimeSpent& time) {
  assert_invariant(has_work(), "only a rank with work runs a pass");
  const at::AutoGradMode grad_mode(request.purpose == kTraining);
  const Timed timed(time, "forward");
  const PooledTensors pooled;
  model().train(request.purpose == kTraining);

  PassHooks hooks = request.hooks;
  PreparedSchedule& schedule = request.restricted ? *request.restricted : schedules_.at(request.purpose);
  const std::optional<Restriction>& restriction = schedule.restriction;
  if (learned_rows_)
    hooks.learned_rows = restriction ? learned_rows_->select(restriction->learned_rows) : learned_rows_->values();
  ExchangeContext context = exchange(time).on(*schedule.device);
  context.seed = request.dropout_seed;
  RunningBackend backend(schedule, context, std::move(hooks));
  PassState pass(backend, {.vertices = vertices_,
                           .outputs = output_width_,
                           .learned_width = learned_width_,
                           .relation_shares = relation_shares_,
                           .hides_edges = trace().hides_edges.at(request.purpose),
                           .dropout_seed = request.dropout_seed,
                           .traced_calls = &trace().calls[request.purpose],
                           .in_blocks = request.in_blocks});
  at::Tensor scores = pass.run(model()).contiguous();
  // Autograd's nodes refer to the restriction, however long a program keeps them.
  if (restriction && scores.grad_fn()) scores.register_hook([kept = request.restricted](const at::Tensor&) {});
  return scores;
}

OutputRows PreparedRank::outputs(Purpose purpose) const {
  const PreparedSchedule& schedule = schedules_.at(purpose);
  const Index count = schedule.last_hop().targets;
  return {.vertices = std::span(schedule.ids).first(count),
          .shard_rows = std::span(schedule.rows).first(count),
          .owned = owned_outputs_.at(purpose)};
}

}  // namespace graft
