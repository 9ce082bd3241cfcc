#include "runtime/src/job/planning.hpp"

#include <spdlog/fmt/fmt.h>

#include "core/src/util/hash.hpp"
#include "datasets/src/tools/tools.hpp"
#include "partition/src/search/planner.hpp"
#include "runtime/src/job/platform.hpp"

namespace graft {
namespace {

constexpr const char* kSplitsKey = "splits";

/// What a schedule's validity depends on. Stored plans have this text, so its words stay.
std::string describe_steps(const Workload& workload) {
  std::string text;
  for (const StepWork& step : workload.chain()) {
    text += fmt::format("{}{}{}{}", text.empty() ? "" : ", ", step.precomputed ? "kept" : "exchanged",
                        step.linear ? "" : " non-linear", step.loops == SelfLoops::add ? " with loops" : "");
    if (step.kind == StepKind::pairs) text += " of pairs";
    if (step.by_relation) text += " by relation";
  }
  return (workload.has(StepKind::lookup) ? "learned rows, [" : "[") + text + "]" +
         (workload.complete_level < 0 ? "" : fmt::format(" unpruned to {}", workload.complete_level));
}

/// By vertex: the work on its features, relative to the mean. It is empty unless their types' widths make it differ.
std::vector<float> weigh_features(const Dataset& dataset) {
  constexpr double kNonzerosOfAnyRow = 4;  // what writing its projection costs
  const std::vector<VertexType>& types = dataset.info.schema.types.vertices;
  if (!dataset.info.schema.types.have_own_columns || dataset.info.features.density >= kSparseBelow) return {};

  std::vector<double> nonzeros(types.size());
  dataset.features->scan_nonzeros([&](std::int64_t first, const Csr& slice) {
    for (Index row = 0; row < slice.rows(); ++row)
      nonzeros[dataset.vertex_types[first + row]] += kNonzerosOfAnyRow + slice.degree(row);
  });
  const double mean =
      std::accumulate(nonzeros.begin(), nonzeros.end(), 0.0) / static_cast<double>(dataset.info.vertices);
  std::vector<float> weights;
  weights.reserve(dataset.vertex_types.size());
  for (const Index type : dataset.vertex_types)
    weights.push_back(static_cast<float>(nonzeros[type] / static_cast<double>(dataset.info.type_sizes[type]) / mean));
  return weights;
}

std::vector<PurposeBits> needed_outputs(const Dataset& dataset, const Task& task) {
  const std::vector<Index>& asked = dataset.prediction_context.needed;
  if (asked.empty()) return task.needed_outputs(dataset);
  std::vector<PurposeBits> needed(dataset.info.vertices);
  for (const Index vertex : asked) needed[vertex] = bit_of(kPrediction);
  return needed;
}

/// From the figures of one pass to those of an epoch.
void repeat_in_epoch(std::int64_t passes, PlanSummary& summary) {
  const auto times = static_cast<double>(passes);
  summary.predicted_epoch_seconds *= times;
  summary.seconds_for_memory *= times;
  summary.int8_epoch_seconds *= times;
  for (RivalSummary& rival : summary.rivals) {
    rival.predicted_epoch_seconds *= times;
    rival.predicted_compute_seconds *= times;
  }
  for (FailureSummary& failure : summary.failures) failure.predicted_epoch_seconds *= times;
  for (LinkSummary& link : summary.links)
    link = {link.name, times * link.bytes, times * link.seconds, times * link.unmigrated_bytes};
  for (RankSummary& rank : summary.ranks) {
    rank.predicted_compute_seconds *= times;
    for (auto& [peer, bytes] : rank.row_bytes_to) bytes *= passes;
  }
}

Cluster slowed(Cluster cluster, double factor) {
  for (RankSpec& rank : cluster.ranks) {
    rank.dense_flops /= factor;
    rank.aggregate_bytes /= factor;
  }
  return cluster;
}

/// As GradientSums does with buckets: none travels before the first step's backward pass has ended.
void sum_gradients_last(Workload& training) {
  const double bytes = training.gradient_bytes();
  for (StepWork& step : training.steps) {
    step.gradient_bytes = step.deferrable_bytes = 0;
    step.weight_gradients_per_input = step.weight_gradients_per_target = {};
  }
  training.steps.front().gradient_bytes = bytes;
}

}  // namespace

std::vector<Workload> workloads_of(const Trace& trace, const Task& task, const Config& config) {
  std::vector<Workload> workloads = trace.workloads;
  task.add_costs(trace, workloads);
  workloads[kTraining].batching = task.batching();
  workloads[kEvaluation].prefers_blocks = task.batching().restricts();
  for (Workload& workload : workloads) workload.compression = config.comm.compress;
  for (StepWork& step : workloads[kTraining].steps) {
    if (!config.plan.defers_gradients) step.deferrable_bytes = 0;
  }
  return workloads;
}

Plan plan_for(const PlanningJob& job, const Cluster& cluster, CachedPlan acceptable) {
  const PlanOptions& options = job.config->plan;
  const std::vector<int> owners =
      options.parts.empty() ? std::vector<int>() : read_parts(options.parts, *job.dataset, cluster.size());
  const std::vector<PurposeBits> needed_for = needed_outputs(*job.dataset, *job.task);
  std::vector<Workload> workloads = job.workloads;
  if (may_use_nccl(cluster, job.config->comm)) sum_gradients_last(workloads[kTraining]);
  std::map<Purpose, Csr> pairs;
  for (const Purpose purpose : job.purposes) {
    if (std::optional<Csr> read = job.task->pairs_to_read(*job.dataset, purpose)) pairs[purpose] = std::move(*read);
  }

  const std::vector<float> feature_weights = weigh_features(*job.dataset);
  Plan plan = make_or_recall_plan({.graph = &job.dataset->graph,
                                   .needed_for = needed_for,
                                   .cluster = slowed(cluster, options.work_factor),
                                   .workloads = workloads,
                                   .options = options,
                                   .purposes = job.purposes,
                                   .owners = job.owners.empty() ? owners : job.owners,
                                   .island_reach = reach_of(job.config->comm),
                                   .pairs = std::move(pairs),
                                   .relations = job.dataset->relations.empty() ? nullptr : &job.dataset->relations,
                                   .feature_weights = feature_weights,
                                   .release_graph = job.release_graph},
                                  acceptable);
  if (options.work_factor != 1) plan.summary.cluster = to_yaml(cluster);
  if (job.purposes.front() == kTraining) repeat_in_epoch(updates_in_epoch(job.config->train, *job.task), plan.summary);
  return plan;
}

PlanIdentity identify(const PlanningJob& job, int ranks) {
  const Config& config = *job.config;
  const Dataset& dataset = *job.dataset;
  std::uint64_t hash = hash_of(dataset.graph.columns, hash_of(dataset.graph.offsets));
  if (std::ranges::any_of(job.workloads[kEvaluation].steps, &StepWork::by_relation)) hash ^= hash_of_relations(dataset);
  return {
      {kRanksKey, fmt::to_string(ranks), "the number of ranks"},
      {"graph", fmt::format("{} vertices and {} edges (hash {:016x})", dataset.info.vertices, dataset.info.edges, hash),
       "the graph"},
      {kSplitsKey, fmt::format("{:016x}", hash_of_split_rows(dataset)), "the hash of the splits"},
      {"features", fmt::to_string(dataset.info.features.width), "the number of features"},
      {"outputs", fmt::to_string(dataset.info.schema.outputs), "the number of classes"},
      {"island_reach", std::array{"one rank", "one host", "any"}[static_cast<int>(reach_of(config.comm))],
       "the grouping of ranks that comm.islands and comm.planes allow"},
      {"model.type", config.model.type},
      {"model.layers", fmt::to_string(config.model.layers)},
      {"model.hidden", fmt::to_string(config.model.hidden)},
      {"steps", describe_steps(job.workloads[kTraining]) + " then " + describe_steps(job.workloads[kEvaluation]),
       "the model's steps (model.input_dropout and model.norm change them)"}};
}

Plan stored_plan_for(const PlanningJob& job, int ranks) {
  PlanIdentity identity = identify(job, ranks);
  if (job.purposes.front() == kPrediction && !job.dataset->info.schema.labels_pairs)  // it predicts every vertex
    std::erase_if(identity, [](const PlanFact& fact) { return fact.key == kSplitsKey; });
  return read_plan(job.config->plan.path, identity);
}

}  // namespace graft
