#include "cli/src/commands/offline_plan.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "comm/src/transport/control.hpp"
#include "comm/src/transport/loopback.hpp"
#include "core/src/util/buffer.hpp"
#include "datasets/src/tools/tools.hpp"
#include "runtime/src/device/process_settings.hpp"
#include "runtime/src/job/tracing/traced_job.hpp"
#include "runtime/src/model/registry.hpp"
#include "runtime/src/model/weights_file.hpp"
#include "runtime/src/output/console.hpp"
#include "runtime/src/output/report.hpp"
#include "runtime/src/output/run_folder.hpp"

namespace graft {
namespace {

/// The first stages of any job, on this process alone.
TracedJob trace_alone(const Config& config, const GivenModel& given, const Cluster& cluster) try {
  use_memory_pool();
  const Loopback alone(1);
  JobSources sources;
  sources.set_cluster(cluster);
  return trace_job(Platform(alone[0], {inspect_host()}), config, JobKind::partition, {given}, sources);
} catch (const AgreedError& error) {
  throw InputError(error.what());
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

  const TracedJob job = trace_alone(config, given, cluster);
  Dataset& dataset = job.inputs->dataset;
  pool_trim();
  print_job(job);

  const PlanningJob planning = job.planning([&] { dataset.graph = {}; });
  const PlanIdentity identity = identify(planning, cluster.size());
  const Plan plan = plan_for(planning, cluster, CachedPlan::none);
  pool_trim();
  print_plan(plan);
  const std::filesystem::path staged = folder.stage();
  write_parts(staged / part_file, staged / "parts.csv", dataset, plan.owners);
  write_report(staged / "report.html", job.config, dataset.info, plan.summary, nullptr);
  write_plan(staged, plan, identity);
  folder.publish("partition", "plan.json");
  print(fmt::format("Each vertex's part is in {}\n", (out / part_file).string()));
  print(fmt::format("The plan is in {}{}\n", out.string(),
                    can_train(dataset) ? "; train on it with plan.path=" + out.string() : ""));
  return {plan.owners.begin(), plan.owners.end()};
}

}  // namespace graft
