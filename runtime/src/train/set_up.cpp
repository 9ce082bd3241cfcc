#include "runtime/src/train/set_up.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <utility>

#include "comm/src/transport/control.hpp"
#include "core/src/config/config_file.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/data/feature_sources.hpp"
#include "runtime/src/job/hand_out.hpp"
#include "runtime/src/job/inputs.hpp"
#include "runtime/src/job/planning.hpp"
#include "runtime/src/job/task_choice.hpp"
#include "runtime/src/output/console.hpp"

namespace graft {
namespace {

ModelMemoryLimit agree_on_memory_limit(const Platform& platform, const Config& config, const SetUpOptions& options) {
  Transport& transport = platform.transport();
  ModelMemoryLimit limit;
  agree_with_first(transport, [&] {
    if (!options.cluster && config.plan.path.empty() && !config.cluster.empty())
      limit = memory_limit_in(read_cluster_of(config.cluster, transport.size()), config.plan);
  });
  broadcast(transport, limit);
  return within_host(limit, platform.hosts(), transport.rank());
}

void require_embeddings(const PredictOptions& options, const Trace& trace) {
  std::vector<std::string> offered;
  offered.reserve(trace.embeddings.size());
  for (const auto& [name, width] : trace.embeddings) offered.push_back(name);

  for (const std::string& name : options.embeddings) {
    if (name == "all" || trace.embeddings.contains(name)) continue;
    throw InputError(fmt::format("predict.embeddings has {}; this model offers {}", quote(name), quote_some(offered)));
  }
}

void require_trainable(const Config& config, const DatasetInfo& info) {
  to_json(WeightNotes{info.schema, record_keys(config)});  // it refuses names that the weights could not hold
  if (config.train.patience > 0 && info.split_sizes[kValidation] == 0)
    throw InputError(
        "train.patience needs a validation split, and the dataset has none; add one, or set train.patience=0");
}

/// Also refuses what would otherwise fail only after the plan is made, or after the last epoch.
std::unique_ptr<Task> agree_on_task(Transport& transport, const Config& config, DataUse use, const DatasetInfo& info,
                                    const Trace& trace) {
  std::unique_ptr<Task> task;
  agree_with_first(transport, [&] {
    task = make_task(config, use, info);
    if (use == DataUse::prediction) require_embeddings(config.predict, trace);
    if (use != DataUse::training) return;
    require_trainable(config, info);
    task->warn_of_blind_metrics();
  });
  return task ? std::move(task) : make_task(config, use, info);
}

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
Plan obtain_plan(const Platform& platform, const PlanningJob& job, const FeatureInfo& features,
                 const SetUpOptions& options) {
  Transport& transport = platform.transport();
  const Config& config = *job.config;
  Reuse* const reuse = options.reuse;
  std::optional<Cluster> cluster = options.cluster;
  const bool is_known = !cluster && reuse != nullptr && reuse->cluster();
  if (is_known) cluster = reuse->cluster();
  const bool measures = !cluster && measures_cluster(config);
  if (measures) cluster = platform.measure();
  if (cluster && !is_known && reuse != nullptr) reuse->set_cluster(*cluster);

  transport.set_phase("planning");
  const auto make = [&] {
    if (!cluster && config.plan.path.empty()) cluster = read_cluster_of(config.cluster, transport.size());
    Plan made = cluster ? plan_for(job, *cluster, measures ? CachedPlan::of_like_cluster : CachedPlan::of_same_cluster)
                        : stored_plan_for(job, transport.size());
    if (options.prints_plan) print_plan(made.summary);
    if (options.prints_plan && made.is_from_cache) print("This plan is from an earlier job (plan.cache)\n");
    return made;
  };
  read_features_ahead(platform, config, features);
  Plan plan;
  agree_with_first(transport, [&] { plan = reuse != nullptr ? reuse->plan(job, transport.size(), make) : make(); });
  return plan;
}

/// Collective. Only rank 0's have anything in them.
std::shared_ptr<const Inputs> obtain_inputs(Transport& transport, const Config& config, DataUse use,
                                            const ModelMaker& make_model, const SetUpOptions& options) {
  transport.set_phase("the reading of the dataset");
  auto inputs = std::make_shared<const Inputs>();
  agree_with_first(transport, [&] {
    inputs = options.reuse != nullptr
                 ? options.reuse->inputs(config, make_model, options.given)
                 : std::make_shared<Inputs>(options.dataset ? Inputs{options.dataset()}
                                                            : read_inputs(config, use, make_model, options.given));
    if (options.inspect) options.inspect(inputs->dataset);
  });
  return inputs;
}

}  // namespace

SetUp set_up(Platform& platform, const Config& asked, const SetUpOptions& options) {
  Transport& transport = platform.transport();
  const DataUse use = options.only_evaluates
                          ? DataUse::evaluation
                          : (options.purposes.front() == kPrediction ? DataUse::prediction : DataUse::training);
  platform.test_device();
  ModelMaker make_model{.options = asked.model,
                        .decoder = asked.link.decoder,
                        .seed = asked.train.seed,
                        .memory_limit = agree_on_memory_limit(platform, asked, options),
                        .factory = options.model};
  std::shared_ptr<const Inputs> inputs =
      obtain_inputs(transport, asked, use, make_model, options);  // until the shards are out
  std::vector<Choice> choices =
      transport.rank() == 0 && !options.dataset ? choices_for(asked, use, *inputs) : std::vector<Choice>();
  broadcast(transport, choices);
  SetUp result{.config = with_choices(asked, choices, model_types()), .info = inputs->dataset.info};
  const Config& config = result.config;
  make_model.options = config.model;
  make_model.decoder = config.link.decoder;
  broadcast(transport, result.info);

  make_model.adopt(options.given, result.info);
  TracedModel traced = build_model(transport, make_model, result.info, inputs->weights);
  if (!options.may_defer_gradients) {
    for (StepWork& step : traced.trace.workloads[kTraining].steps) step.deferrable_bytes = 0;
  }
  if (!traced.trace.uses_edge_features()) {  // so that the weights do not ask for them
    result.info.schema.edge_features = 0;
    result.info.schema.edge_encodings.clear();
  }
  if (GraphTypes& types = result.info.schema.types;
      !traced.trace.uses_relations() && !types.are_declared && !result.info.schema.is_link())
    types = {};
  agree(transport, [&] {
    if (result.info.schema.learned_width > 0 && !std::ranges::all_of(traced.trace.workloads, &Workload::learns_rows))
      throw InputError("model.embedding is set, and the model does not read the features; remove it");
  });
  result.task = agree_on_task(transport, config, use, result.info, traced.trace);
  if (options.prints_dataset && transport.rank() == 0) print_dataset(config, inputs->dataset, traced.trace, choices);

  if (use != DataUse::prediction && transport.rank() == 0) result.baseline = result.task->baseline(inputs->dataset);

  const std::vector<Purpose> purposes =
      options.only_evaluates ? std::vector{result.task->purpose_of_evaluating()} : options.purposes;
  const auto release_graph = [&] {
    // Without a series, nothing else has these inputs.
    if (options.reuse == nullptr && !hands_out_from_graph(inputs->dataset, traced.trace))
      std::const_pointer_cast<Inputs>(inputs)->dataset.graph = {};
  };
  const PlanningJob planning{.config = &config,
                             .dataset = &inputs->dataset,
                             .task = result.task.get(),
                             .workloads = workloads_of(traced.trace, *result.task, config.comm),
                             .purposes = purposes,
                             .release_graph = release_graph};
  RankShare share = hand_out(transport, obtain_plan(platform, planning, result.info.features, options), inputs->dataset,
                             *result.task, traced.trace, purposes);
  result.plan = std::move(share.plan);
  if (!options.may_defer_gradients) result.plan.deferred_bytes.clear();  // which a stored plan may have
  result.supervision = std::move(share.supervision);

  std::shared_ptr<FeatureSource> source = inputs->dataset.features;
  const std::shared_ptr<FeatureSource> learned_rows = inputs->learned_rows;
  if (use == DataUse::prediction) {
    result.user_ids = inputs->dataset.ids;
    result.answers = inputs->dataset.answers;
  }
  inputs.reset();
  pool_trim();
  pool_set_thrifty(result.plan.ranks[transport.rank()].is_short_of_memory);

  transport.set_phase("the loading of the features");
  Shard shard = expand(std::move(share.shard));
  agree(transport, [&] {
    if (!source && result.info.features.plain) source = find_plain_features(config.dataset.path);
  });
  FeatureStore features = load_features(transport, source.get(), result.info.features, shard, traced.trace.needs);
  features.degrees = std::move(share.degrees);
  features.of_edges = std::move(share.edge_features);
  source.reset();

  result.rank = std::make_unique<PreparedRank>(platform, std::move(traced), result.info, result.plan, std::move(shard),
                                               std::move(features), purposes, config.train.seed);
  if (result.rank->learned_rows() != nullptr && !config.model.init_from.empty())
    result.rank->learned_rows()->start_from(learned_rows.get());
  pool_trim();
  return result;
}

}  // namespace graft
