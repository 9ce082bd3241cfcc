#include <graft/runtime/commands.hpp>

#include <spdlog/fmt/fmt.h>

#include <graft/comm/control.hpp>
#include <graft/comm/profiler.hpp>
#include <graft/core/files.hpp>
#include <graft/datasets/tools.hpp>
#include <graft/partition/resource_tree.hpp>

#include "console.hpp"
#include "doctor.hpp"
#include "launch.hpp"
#include "model_types.hpp"
#include "offline_plan.hpp"
#include "predictor.hpp"
#include "process.hpp"
#include "trainer.hpp"

namespace graft {
namespace {

Config config_of(const JobArguments& arguments) {
  return read_config(arguments.config, arguments.overrides, model_types());
}

}  // namespace

int train_command(const JobArguments& arguments) {
  return run_on_ranks([&](Transport& transport) { train(transport, share_config(transport, arguments)); });
}

int predict_command(const JobArguments& arguments) {
  return run_on_ranks([&](Transport& transport) { predict(transport, share_config(transport, arguments)); });
}

int profile_command(const std::filesystem::path& out, bool overwrite) {
  return run_on_ranks([&](Transport& transport) {
    agree_with_first(transport, [&] {
      if (std::filesystem::is_directory(out)) throw InputError({out}, "is a folder; name a file, such as cluster.yaml");
      make_output_folder(std::filesystem::absolute(out).parent_path());
      if (!overwrite && std::filesystem::exists(out))
        throw InputError({out}, "exists; name another file, or add --overwrite");
    });
    const std::vector<Host> hosts = gather_hosts(transport);
    prepare_process(hosts, transport.rank(), 0);
    const Cluster cluster = measure_cluster(transport, hosts);
    if (transport.rank() != 0) return;
    write_file(out, to_yaml(cluster));
    std::vector<double> power;
    power.reserve(cluster.ranks.size());
    for (const RankSpec& rank : cluster.ranks) power.push_back(rank.dense_flops);
    const Group tree = build_resource_tree(Network(cluster), power, other_ranks({}, cluster.size()));
    print(fmt::format("Resource tree\n{}\nThe cluster is in {}\n", describe(tree, cluster), out.string()));
  });
}

int doctor_command() { return run_on_ranks(examine); }

int partition_command(const JobArguments& arguments, const std::filesystem::path& out, int parts) {
  return run_alone([&] { plan_offline(config_of(arguments), out, parts); });
}

int info_command(const JobArguments& arguments) {
  return run_alone([&] { print(describe_dataset(config_of(arguments).dataset)); });
}

int import_command(const JobArguments& arguments, const std::filesystem::path& out) {
  return run_alone([&] {
    import_dataset(config_of(arguments).dataset, out);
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
