#include "runtime/src/train/set_up.hpp"

#include <algorithm>
#include <utility>

#include "comm/src/transport/control.hpp"
#include "datasets/src/data/feature_sources.hpp"
#include "runtime/src/job/inputs.hpp"
#include "runtime/src/job/planning.hpp"
#include "runtime/src/output/console.hpp"

namespace graft {
namespace {

/// While rank 0 plans, one rank of each other host reads its file of features into the system's cache, if it fits
/// there. Which rows it needs is not known yet.
void read_features_ahead(const Platform& platform, const Config& config, const FeatureInfo& features) {
  const std::span<const Host> hosts = platform.hosts();
  const int rank = platform.transport().rank();
  if (rank == 0 || hosts.empty() || !features.plain) return;
  const Host& host = hosts[rank];
  const double bytes = static_cast<double>(features.rows * features.width) * sizeof(float);
  if (&*std::ranges::find(hosts, host.name, &Host::name) == &host && bytes < fair_memory(hosts, rank) / 2)
    prefetch_plain_features(config.dataset.path);
}

/// Collective. Only rank 0 gets it.
Plan obtain_plan(const Platform& platform, const TracedJob& job, const JobRequest& request, JobSources& sources) {
  Transport& transport = platform.transport();
  const Config& config = job.config;
  const bool measures = !sources.cluster() && measures_cluster(config);
  if (measures) sources.set_cluster(platform.measure());

  transport.set_phase("planning");
  read_features_ahead(platform, config, job.info.features);
  const PlanningJob planning = job.planning([&] {
    if (!hands_out_from_graph(job.inputs->dataset, *job.task, job.model.trace)) sources.release_graph(*job.inputs);
  });
  const auto make = [&] {
    std::optional<Cluster> cluster = sources.cluster();
    if (!cluster && config.plan.path.empty()) cluster = read_cluster_of(config.cluster, transport.size());
    Plan made = cluster
                    ? plan_for(planning, *cluster, measures ? CachedPlan::of_like_cluster : CachedPlan::of_same_cluster)
                    : stored_plan_for(planning, transport.size());
    if (request.show_plan) request.show_plan(made);
    return made;
  };
  Plan plan;
  agree_with_first(transport, [&] { plan = sources.plan(planning, transport.size(), make); });
  return plan;
}

}  // namespace

std::unique_ptr<PreparedRank> prepare_rank(Platform& platform, TracedJob& job, RankShare& share) {
  Transport& transport = platform.transport();
  std::shared_ptr<FeatureSource> source = job.inputs->dataset.features;
  const std::shared_ptr<FeatureSource> learned_rows = job.inputs->learned_rows;
  job.inputs.reset();
  pool_trim();
  const bool is_short_of_memory = share.plan.ranks[transport.rank()].is_short_of_memory;
  pool_set_thrifty(is_short_of_memory);

  transport.set_phase("the loading of the features");
  const FeatureNeeds& needs = job.model.trace.needs;
  expand_precomputed(share.shard,
                     !needs.precomputed.empty() && (needs.form == FeatureNeeds::kDense || !is_short_of_memory));
  agree(transport, [&] {
    if (!source && job.info.features.plain) source = find_plain_features(job.config.dataset.path);
  });
  FeatureStore features = load_features(transport, source.get(), job.info.features, share.shard.rest, needs);
  features.degrees = std::move(share.degrees);
  features.of_edges = std::move(share.edge_features);
  features.history = std::move(share.history);
  source.reset();
  share.shard.rest.precomputed = {};
  pool_trim();
  Shard shard = expand(std::move(share.shard));

  auto rank = std::make_unique<PreparedRank>(platform, std::move(job.model), job.info, share.plan, std::move(shard),
                                             std::move(features), job.purposes, job.config.train.seed);
  if (rank->learned_rows() != nullptr && !job.config.model.init_from.empty())
    rank->learned_rows()->start_from(learned_rows.get());
  pool_trim();
  return rank;
}

SetUp set_up(Platform& platform, const Config& asked, const JobRequest& request, JobSources& sources) {
  Transport& transport = platform.transport();
  platform.test_device();
  TracedJob job = trace_job(platform, asked, request.kind, {request.given, request.factory}, sources, request.inspect);
  SetUp ready{.config = job.config, .info = job.info, .schema_of_weights = job.schema_of_weights()};
  const Dataset& dataset = job.inputs->dataset;
  if (transport.rank() == 0 && request.show_job) request.show_job(job);
  if (transport.rank() == 0 && request.kind != JobKind::predict) ready.baseline = job.task->baseline(dataset);

  RankShare share = hand_out(transport, obtain_plan(platform, job, request, sources), dataset, *job.task,
                             job.model.trace, job.purposes, job.config.model.recency);
  if (request.kind == JobKind::predict) {
    ready.user_ids = dataset.ids;
    ready.prediction_context = dataset.prediction_context;
  }

  ready.rank = prepare_rank(platform, job, share);
  ready.task = std::move(job.task);
  ready.plan = std::move(share.plan);
  ready.supervision = std::move(share.supervision);
  return ready;
}

}  // namespace graft
