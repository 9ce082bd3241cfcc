#include "cli/src/commands/offline_plan.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/src/config/config_file.hpp"
#include "core/src/util/buffer.hpp"
#include "datasets/src/encode/degree_features.hpp"
#include "datasets/src/readers/load_dataset.hpp"
#include "datasets/src/tools/tools.hpp"
#include "runtime/src/device/process_settings.hpp"
#include "runtime/src/job/choices.hpp"
#include "runtime/src/job/inputs.hpp"
#include "runtime/src/job/planning.hpp"
#include "runtime/src/job/task_choice.hpp"
#include "runtime/src/model/registry.hpp"
#include "runtime/src/model/weights_file.hpp"
#include "runtime/src/output/console.hpp"
#include "runtime/src/output/report.hpp"
#include "runtime/src/output/run_folder.hpp"
#include "runtime/src/task/vertex_task.hpp"

namespace graft {
namespace {

bool can_train(const Dataset& dataset) { return !dataset.labels.empty() || dataset.info.schema.is_link(); }

/// Fills in what a dataset lacks for a model to be traced and planned on it.
void assume_the_rest(const Config& config, Dataset& dataset) {
  constexpr std::int64_t kAssumedClasses = 16;
  DatasetInfo& info = dataset.info;
  const bool lacks_inputs = !dataset.features && info.schema.learned_width == 0;
  if (lacks_inputs && can_train(dataset)) use_degrees_as_features(dataset, config.dataset);
  if (lacks_inputs && !dataset.features) info.schema.features = info.features.width = config.model.hidden;
  if (info.schema.outputs == 0) info.schema.outputs = kAssumedClasses;
  if (info.split_sizes[kTrain] == 0) std::ranges::fill(dataset.splits, bit_of(kTrain));
}

}  // namespace

std::vector<int> plan_offline(Config config, const std::filesystem::path& out, int parts, const GivenModel& given) {
  if (parts == 0 && config.cluster.empty())
    throw InputError(
        "partition needs a cluster file; write one with graft profile and add cluster=FILE, or give --parts N for "
        "equal ranks");
  if (parts > 0 && !config.cluster.empty())
    throw InputError(
        {config.cluster},
        "both --parts and this cluster file are given; leave out --parts, or add cluster=measure to ignore the file");
  if (parts > 0) config.plan.drop_ranks = false;
  inherit_from_weights(config);
  const Cluster cluster = parts > 0 ? uniform_cluster(parts) : read_cluster(config.cluster);
  const std::string part_file =
      fmt::format("{}.part.{}", dataset_path(config.dataset).filename().string(), cluster.size());
  OutputFolder folder(out);
  keep_inputs(config, folder);
  folder.claim(std::array<std::string, 4>{"plan.json", "report.html", "parts.csv", part_file}, config.overwrite);

  const ReadRequest request =
      request_for(config, given && config.dataset.task != LabelKind::link ? Requires::features : Requires::topology,
                  weights_of(config.model).notes);
  Dataset dataset = interpret(read_raw(request), request);
  std::vector<Choice> choices = dataset.choices;
  if (can_train(dataset)) std::ranges::copy(choose_model(config, dataset), std::back_inserter(choices));
  config = with_choices(config, choices, model_types());
  fit_to_model(config.model, dataset.info.schema);
  if (given && !dataset.features) use_degrees_as_features(dataset, config.dataset);
  if (given) fit_outputs(given, dataset);
  assume_the_rest(config, dataset);
  use_memory_pool();
  ModelMaker make_model{
      .options = config.model,
      .decoder = config.link.decoder,
      .seed = config.train.seed,
      .memory_limit = within_host(memory_limit_in(cluster, config.plan), std::array{inspect_host()}, 0)};
  make_model.adopt(given, dataset.info);
  const Trace trace = trace_model(*make_model(dataset.info.schema), dataset.info);
  pool_trim();
  print_dataset(config, dataset, trace, choices);

  const std::unique_ptr<Task> task = dataset.info.schema.is_link() ? make_task(config, DataUse::training, dataset.info)
                                                                   : make_vertex_task(dataset.info, {});
  const PlanningJob job{.config = &config,
                        .dataset = &dataset,
                        .task = task.get(),
                        .workloads = workloads_of(trace, *task, config.comm),
                        .purposes = {kTraining, kEvaluation, kPrediction},
                        .release_graph = [&] { dataset.graph = {}; }};
  const PlanIdentity identity = identify(job, cluster.size());
  const Plan plan = plan_for(job, cluster, CachedPlan::none);
  pool_trim();
  print_plan(plan.summary);
  const std::filesystem::path staged = folder.stage();
  write_parts(staged / part_file, staged / "parts.csv", dataset, plan.owners);
  write_report(staged / "report.html", config, dataset.info, plan.summary, nullptr);
  write_plan(staged, plan, identity);
  folder.publish("partition", "plan.json");
  print(fmt::format("Each vertex's part is in {}\n", (out / part_file).string()));
  print(fmt::format("The plan is in {}{}\n", out.string(),
                    can_train(dataset) ? "; train on it with plan.path=" + out.string() : ""));
  return {plan.owners.begin(), plan.owners.end()};
}

}  // namespace graft
