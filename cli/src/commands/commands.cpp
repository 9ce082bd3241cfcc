#include "cli/src/commands/commands.hpp"

#include <spdlog/fmt/fmt.h>

#include "cli/src/commands/bench.hpp"
#include "cli/src/commands/doctor.hpp"
#include "cli/src/commands/offline_plan.hpp"
#include "cli/src/commands/sweep.hpp"
#include "comm/src/failure/stop_signals.hpp"
#include "comm/src/process/process.hpp"
#include "comm/src/transport/control.hpp"
#include "core/src/cluster/resource_tree.hpp"
#include "core/src/config/config_file.hpp"
#include "core/src/config/key_reference.hpp"
#include "core/src/io/files.hpp"
#include "datasets/src/tools/tools.hpp"
#include "runtime/src/job/inputs.hpp"
#include "runtime/src/job/job_start.hpp"
#include "runtime/src/job/platform.hpp"
#include "runtime/src/job/restarts.hpp"
#include "runtime/src/model/registry.hpp"
#include "runtime/src/model/weights_file.hpp"
#include "runtime/src/output/console.hpp"
#include "runtime/src/train/predictor.hpp"
#include "runtime/src/train/trainer.hpp"

namespace graft {
namespace {

Config config_of(const JobArguments& arguments) {
  return read_config(arguments.config, arguments.overrides, model_types());
}

/// The data is prepared for the weights of model.init_from, if those are there yet.
ReadRequest request_of(const JobArguments& arguments) {
  Config config = config_of(arguments);
  if (std::error_code absent; !std::filesystem::exists(config.model.init_from, absent)) config.model.init_from.clear();
  inherit_from_weights(config);
  return request_for(config, Requires::topology, weights_of(config.model).notes);
}

}  // namespace

int train_command(const JobArguments& arguments) {
  take_over_process();
  listen_for_pause();
  int stop_status = 0;
  const int status = run_configured("train", arguments, [&](Transport& transport, Config config) {
    resume_if_restarted(transport, config);
    stop_status = train(transport, config);
  });
  return status != 0 ? status : stop_status;
}

int predict_command(const JobArguments& arguments) {
  return run_configured("predict", {arguments.config, arguments.overrides, true},
                        [](Transport& transport, const Config& config) { predict(transport, config); });
}

int evaluate_command(const JobArguments& arguments) {
  return run_configured("evaluate", {arguments.config, arguments.overrides, true},
                        [](Transport& transport, const Config& config) { evaluate(transport, config); });
}

int sweep_command(JobArguments arguments) {
  take_over_process();
  listen_for_pause();
  arguments.overrides = with_lists_swept(std::move(arguments.overrides), model_types());
  int stop_status = 0;
  const int status = run_configured("sweep", arguments, [&](Transport& transport, const Config& config) {
    stop_status = sweep(transport, config).exit_status;
  });
  return status != 0 ? status : stop_status;
}

int profile_command(const std::filesystem::path& out, bool overwrite, const std::vector<std::string>& overrides) {
  return run_configured("profile", {{}, overrides}, [&](Transport& transport, const Config& config) {
    agree_with_first(transport, [&] {
      if (std::filesystem::is_directory(out)) throw InputError({out}, "is a folder; name a file, such as cluster.yaml");
      make_output_folder(std::filesystem::absolute(out).parent_path());
      if (!overwrite && std::filesystem::exists(out))
        throw InputError({out}, "exists; name another file, or add --overwrite");
    });
    const Platform platform(transport, config);
    const Stopwatch watch;
    const Cluster cluster = platform.measure();
    const double seconds = watch.seconds();
    if (transport.rank() != 0) return;
    write_file(out, to_yaml(cluster));
    std::vector<double> power;
    power.reserve(cluster.ranks.size());
    for (const RankSpec& rank : cluster.ranks) power.push_back(rank.dense_flops);
    const Group tree = build_resource_tree(Network(cluster), power, other_ranks({}, cluster.size()));
    std::string planes;
    for (const PlaneRate& plane : cluster.planes)
      planes += fmt::format("Plane {}: {:.0f} Mbit/s\n", plane.name, plane.bytes_per_second / kBytesPerMbit);
    const std::string check =
        cluster.check_error > 0 ? fmt::format("; the links predict a fresh probe to {:.0f}%", 100 * cluster.check_error)
                                : "";
    print(fmt::format("Resource tree\n{}{}\nMeasured in {:.1f} s{}\nThe cluster is in {}\n", describe(tree, cluster),
                      planes, seconds, check, out.string()));
  });
}

int bench_command(const BenchOptions& options, const std::vector<std::string>& overrides) {
  return run_configured("bench", {{}, overrides}, [&](Transport& transport, const Config& config) {
    time_all_reduce(transport, config, options);
  });
}

int doctor_command(bool has_firewall) {
  return run_on_ranks([&](Transport& transport) { examine(transport, has_firewall); });
}

int partition_command(const JobArguments& arguments, const std::filesystem::path& out, int parts) {
  return run_alone([&] { plan_offline(config_of(arguments), out, parts); });
}

int keys_command(const std::string& prefix, bool as_markdown) {
  return run_alone(
      [&] { print(as_markdown ? keys_page(registered_models()) : describe_keys(prefix, registered_models())); });
}

int info_command(const JobArguments& arguments) {
  return run_alone([&] {
    const ReadRequest request = request_of(arguments);
    print(describe_dataset(read_to_describe(request), request.options));
  });
}

int import_command(const JobArguments& arguments, const std::filesystem::path& out) {
  return run_alone([&] {
    ReadRequest request = request_of(arguments);
    request.model_reads_edges = true;  // any model may come to use it
    import_dataset(request, out);
    print(fmt::format("The dataset is in {0}; use it with dataset.path={0}\n", out.string()));
  });
}

int fetch_command(const std::string& name, const std::filesystem::path& out, const std::string& mirror) {
  return run_alone([&] {
    print(fmt::format("The dataset is in {0}; use it with dataset.path={0} dataset.undirected=true\n",
                      fetch_dataset(name, out, mirror).string()));
  });
}

}  // namespace graft
