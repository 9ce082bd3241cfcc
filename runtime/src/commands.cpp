#include <graft/runtime/commands.hpp>

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include <graft/comm/control.hpp>
#include <graft/comm/profiler.hpp>
#include <graft/core/files.hpp>
#include <graft/partition/resource_tree.hpp>

#include "console.hpp"
#include "job.hpp"
#include "process.hpp"
#include "registry.hpp"
#include "trainer.hpp"

namespace graft {
namespace {

int status_of(const std::exception& error) {
  return dynamic_cast<const InputError*>(&error) != nullptr ? kBadInputStatus : kFailureStatus;
}

std::string message_of(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return "out of memory; add ranks, or lower model.hidden";
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  return from_torch != nullptr ? from_torch->what_without_backtrace() : error.what();
}

/// An error that all ranks know of is reported once, and they leave in order. Any other ends the job at once, because
/// the other ranks may be waiting for this one.
int run_on_ranks(const std::function<void(Transport&)>& work) {
  int status = 0;
  const int failure = run_alone([&] {
    const auto transport = connect_mpi();
    try {
      if (transport->size() > kMaxRanks) {
        throw AgreedError(fmt::format("the job has {} ranks and Graft takes {}; use fewer, with more threads each",
                                      transport->size(), kMaxRanks),
                          kBadInputStatus);
      }
      work(*transport);
    } catch (const AgreedError& error) {
      if (transport->rank() == 0) spdlog::error("{}", error.what());
      status = error.status();
    } catch (const std::exception& error) {
      spdlog::error("rank {}: {}", transport->rank(), message_of(error));
      transport->abort(status_of(error));
    }
  });
  return std::max(status, failure);
}

/// Collective. Only rank 0 needs the file.
Config share_config(Transport& transport, const JobArguments& arguments) {
  std::string yaml;
  agree_with_first(transport,
                   [&] { yaml = to_yaml(read_config(arguments.config, arguments.overrides, model_types())); });
  broadcast(transport, yaml);
  Config config;
  agree(transport, [&] { config = parse_config(yaml, model_types()); });
  return config;
}

void predict(Transport& transport, const Config& config, const std::filesystem::path& config_path) {
  agree_with_first(transport, [&] {
    if (config.model.init_from.empty())
      throw InputError({config_path}, "predict needs weights; set model.init_from to a run's model.safetensors");
    claim_output(config.output, kPredictionFiles, config.overwrite);
  });
  Job job(transport, config, {kPrediction});
  TimeSpent time;
  const at::Tensor scores = job.has_work() ? job.forward(kPrediction, 0, time).contiguous() : at::Tensor();
  const std::span<const float> own = matrix_of(scores).values();
  std::vector<GlobalId> ids(job.output_ids(kPrediction).begin(), job.output_ids(kPrediction).end());
  std::vector<float> values(own.begin(), own.end());
  if (transport.rank() != 0) {
    send_bytes(transport, 0, serialize(ids));
    send_bytes(transport, 0, serialize(values));
    return;
  }
  std::vector<float> all(job.info().vertices * job.info().classes);
  const Matrix logits{all.data(), job.info().vertices, job.info().classes};
  for (int rank = 0; rank < transport.size(); ++rank) {
    if (rank > 0) {
      ids = receive_value<std::vector<GlobalId>>(transport, rank);
      values = receive_value<std::vector<float>>(transport, rank);
    }
    for (Index i = 0; i < count_of(ids); ++i)
      std::copy_n(values.begin() + (i * logits.width), logits.width, logits.row(to_integer(ids[i])));
  }
  if (!std::ranges::all_of(all, [](float value) { return std::isfinite(value); })) {
    throw InputError({config.model.init_from},
                     "these weights give scores that are not finite; use weights from before training diverged");
  }
  write_predictions(config.output, logits);
  print(fmt::format("Predictions are in {}\n", config.output.string()));
}

}  // namespace

int run_alone(const std::function<void()>& work) {
  start_logging();
  try {
    work();
    return 0;
  } catch (const std::exception& error) {
    spdlog::error("{}", message_of(error));
    return status_of(error);
  }
}

int train_command(const JobArguments& arguments) {
  return run_on_ranks([&](Transport& transport) { train(transport, share_config(transport, arguments)); });
}

int predict_command(const JobArguments& arguments) {
  return run_on_ranks(
      [&](Transport& transport) { predict(transport, share_config(transport, arguments), arguments.config); });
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

int partition_command(const JobArguments& arguments, const std::filesystem::path& out) {
  return run_alone([&] {
    const Config config = read_config(arguments.config, arguments.overrides, model_types());
    if (config.cluster.empty()) {
      throw InputError({arguments.config},
                       "partition needs a cluster file; write one with graft profile, and add cluster=FILE");
    }
    const Cluster cluster = read_cluster(config.cluster);
    claim_output(out, std::array{"plan.json"}, config.overwrite);
    const Dataset dataset = load_dataset(config.dataset);
    print_dataset(config, dataset.info);
    const Trace trace = trace_model(*make_model(config, dataset.info), dataset.info);
    const Plan plan = make_plan({&dataset.graph, dataset.splits, cluster, trace.workloads, config.plan});
    print_plan(plan.summary);
    write_plan(out, plan, identify(config, dataset, trace, cluster.size()));
    print(fmt::format("The plan is in {0}; train on it with plan.path={0}\n", out.string()));
  });
}

}  // namespace graft
