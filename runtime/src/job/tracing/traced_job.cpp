#include "runtime/src/job/tracing/traced_job.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <utility>

#include "comm/src/transport/control.hpp"
#include "core/src/config/config_file.hpp"
#include "core/src/util/text.hpp"
#include "runtime/src/job/inputs.hpp"
#include "runtime/src/job/planning.hpp"
#include "runtime/src/job/task_choice.hpp"

namespace graft {
namespace {

ModelMemoryLimit agree_on_memory_limit(const Platform& platform, const Config& config, const JobSources& sources) {
  Transport& transport = platform.transport();
  ModelMemoryLimit limit;
  agree_with_first(transport, [&] {
    if (sources.cluster()) {
      limit = memory_limit_in(*sources.cluster(), config.plan);
    } else if (config.plan.path.empty() && !config.cluster.empty()) {
      limit = memory_limit_in(read_cluster_of(config.cluster, transport.size()), config.plan);
    }
  });
  broadcast(transport, limit);
  return within_host(limit, platform.hosts(), transport.rank());
}

void require_embeddings(const PredictOptions& options, const DataSchema& schema, const Trace& trace) {
  if (schema.labels_pairs && !options.embeddings.empty())
    throw InputError(
        "the rows of this prediction are pairs, which have no embeddings; leave predict.embeddings out, or use "
        "graft.load");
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
std::unique_ptr<Task> agree_on_task(Transport& transport, const Config& config, JobKind kind, const DatasetInfo& info,
                                    const Trace& trace) {
  std::unique_ptr<Task> task;
  agree_with_first(transport, [&] {
    task = make_task(config, kind, info, trace);
    if (kind == JobKind::predict) require_embeddings(config.predict, info.schema, trace);
    if (kind != JobKind::train) return;
    require_trainable(config, info);
    task->warn_of_blind_metrics();
  });
  return task ? std::move(task) : make_task(config, kind, info, trace);
}

std::vector<Purpose> purposes_of(JobKind kind, const Task& task) {
  if (kind == JobKind::train) return {kTraining, kEvaluation};
  if (kind == JobKind::partition) return {kTraining, kEvaluation, kPrediction};
  return {kind == JobKind::predict ? kPrediction : task.purpose_of_evaluating()};
}

}  // namespace

PlanningJob TracedJob::planning(std::function<void()> release_graph) const {
  return {.config = &config,
          .dataset = &inputs->dataset,
          .task = task.get(),
          .workloads = workloads_of(model.trace, *task, config),
          .purposes = purposes,
          .release_graph = std::move(release_graph)};
}

DataSchema TracedJob::schema_of_weights() const {
  DataSchema schema = info.schema;
  if (!model.trace.uses_edge_features()) {
    schema.edge_features = 0;
    schema.edge_encodings.clear();
  }
  if (!model.trace.uses_relations() && !schema.types.have_own_columns && !schema.is_link()) schema.types = {};
  return schema;
}

TracedJob trace_job(const Platform& platform, const Config& asked, JobKind kind, const JobModel& model,
                    JobSources& sources, const std::function<void(const Dataset&)>& inspect) {
  Transport& transport = platform.transport();
  ModelMaker make_model{.options = asked.model,
                        .decoder = asked.link.decoder,
                        .seed = asked.train.seed,
                        .memory_limit = agree_on_memory_limit(platform, asked, sources),
                        .factory = model.factory};

  transport.set_phase("the reading of the dataset");
  TracedJob job{.inputs = std::make_shared<Inputs>()};
  agree_with_first(transport, [&] {
    job.inputs = sources.inputs({asked, kind, model.given, make_model});
    if (inspect) inspect(job.inputs->dataset);
  });
  broadcast(transport, job.inputs->choices);
  job.config = with_choices(asked, job.inputs->choices, model_types());
  job.config.plan.defers_gradients &= asked.train.clip_grad_norm == 0;
  job.info = job.inputs->dataset.info;
  broadcast(transport, job.info);

  make_model.options = job.config.model;
  make_model.decoder = job.config.link.decoder;
  if (kind == JobKind::partition) make_model.options.init_from.clear();  // no plan depends on the weights
  make_model.adopt(model.given, job.info);
  job.model = build_model(transport, make_model, job.info, job.inputs->weights,
                          job.info.schema.is_link() && (job.config.link.hide_pairs || job.info.links_follow_time));
  const Trace& trace = job.model.trace;
  agree(transport, [&] {
    const auto looks_up = [](const Workload& workload) { return workload.has(StepKind::lookup); };
    if (job.info.schema.learned_width > 0 && !std::ranges::all_of(trace.workloads, looks_up))
      throw InputError("model.embedding is set, and the model does not read the features; remove it");
  });

  job.task = agree_on_task(transport, job.config, kind, job.info, trace);
  job.purposes = purposes_of(kind, *job.task);
  return job;
}

}  // namespace graft
