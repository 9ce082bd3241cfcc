#include "job.hpp"

#include <spdlog/fmt/fmt.h>

#include <graft/comm/control.hpp>
#include <graft/comm/profiler.hpp>
#include <graft/core/hash.hpp>

#include "console.hpp"
#include "process.hpp"
#include "registry.hpp"
#include "weights.hpp"

namespace graft {
namespace {

Supervision supervision_of(const Dataset& dataset, std::span<const GlobalId> vertices) {
  Supervision supervision;
  for (const GlobalId vertex : vertices) {
    supervision.labels.push_back(dataset.labels[to_integer(vertex)]);
    supervision.splits.push_back(dataset.splits[to_integer(vertex)]);
  }
  return supervision;
}

/// What a schedule's validity depends on.
std::string describe_steps(const Workload& workload) {
  std::string text;
  for (const StepWork& step : workload.steps) {
    text += fmt::format("{}{}{}{}", text.empty() ? "" : ", ", step.kept ? "kept" : "exchanged",
                        step.linear ? "" : " non-linear", step.loops == SelfLoops::add ? " with loops" : "");
  }
  return "[" + text + "]";
}

Cluster read_cluster_for(const Config& config, int ranks) {
  Cluster cluster = read_cluster(config.cluster);
  if (cluster.size() != ranks) {
    throw InputError(
        {config.cluster},
        fmt::format("it describes {} ranks and the job has {}; start mpirun with -np {}, or set cluster=measure",
                    cluster.size(), ranks, cluster.size()));
  }
  return cluster;
}

}  // namespace

PlanIdentity identify(const Config& config, const Dataset& dataset, const Trace& trace, int ranks) {
  return {
      {"the number of ranks", fmt::to_string(ranks)},
      {"the graph", fmt::format("{} vertices and {} edges (hash {:016x})", dataset.info.vertices, dataset.info.edges,
                                hash_of(dataset.graph.columns, hash_of(dataset.graph.offsets)))},
      {"the hash of the split masks", fmt::format("{:016x}", hash_of(dataset.splits))},
      {"the number of features", fmt::to_string(dataset.info.features.width)},
      {"the number of classes", fmt::to_string(dataset.info.classes)},
      {"model.type", config.model.type},
      {"model.layers", fmt::to_string(config.model.layers)},
      {"model.hidden", fmt::to_string(config.model.hidden)},
      {"the model's steps (model.input_dropout changes the first)",
       describe_steps(trace.workloads[kTraining]) + " then " + describe_steps(trace.workloads[kEvaluation])}};
}

Job::Job(Transport& transport, Config config, const std::vector<Purpose>& purposes)
    : transport_(&transport), config_(std::move(config)) {
  transport.set_timeout(config_.comm.timeout_seconds);
  const std::vector<Host> hosts = gather_hosts(transport);
  prepare_process(hosts, transport.rank(), static_cast<int>(config_.threads));

  Shard shard;
  Trace trace;
  {
    Dataset dataset;  // on rank 0 alone, and only until the shards are out
    agree_with_first(transport, [&] {
      dataset = load_dataset(config_.dataset);
      print_dataset(config_, dataset.info);
    });
    info_ = dataset.info;
    broadcast(transport, info_);
    build_model();
    trace = trace_model(*model_, info_);
    shard = hand_out(obtain_plan(dataset, trace, hosts, purposes), dataset);
  }
  pool_trim();
  if (transport.rank() == 0) print_plan(plan_);

  features_ = load_features(transport, config_.dataset, info_.features, shard, trace.needs);
  for (const Purpose purpose : purposes)
    programs_.try_emplace(purpose, std::move(shard.schedules[purpose]), shard.vertices, features_);
  shard = {};
  pool_trim();
}

void Job::build_model() {
  model_ = make_model(config_, info_);
  const std::filesystem::path& origin = config_.model.init_from;
  agree_with_first(*transport_, [&] {
    if (!origin.empty()) import_weights(*model_, read_safetensors(origin), origin);
  });
  // Also without a file: processors of different kinds may round the same random draw differently.
  std::vector<NamedTensor> weights = export_weights(*model_);
  broadcast(*transport_, weights);
  import_weights(*model_, weights, "the weights of rank 0");
}

Plan Job::obtain_plan(const Dataset& dataset, const Trace& trace, std::span<const Host> hosts,
                      const std::vector<Purpose>& purposes) const {
  const int ranks = transport_->size();
  Cluster cluster;
  if (config_.plan.path.empty() && config_.cluster.empty()) cluster = measure_cluster(*transport_, hosts);
  Plan plan;
  agree_with_first(*transport_, [&] {
    if (!config_.plan.path.empty()) {
      plan = read_plan(config_.plan.path, identify(config_, dataset, trace, ranks));
      return;
    }
    if (!config_.cluster.empty()) cluster = read_cluster_for(config_, ranks);
    plan = make_plan({&dataset.graph, dataset.splits, cluster, trace.workloads, config_.plan, purposes});
  });
  return plan;
}

Shard Job::hand_out(const Plan& plan, const Dataset& dataset) {
  std::string summary = to_json(plan.summary);
  broadcast(*transport_, summary);
  plan_ = summary_from_json(summary);

  Shard shard;
  for (int rank = transport_->size() - 1; rank >= 0; --rank) {
    agree_with_first(*transport_, [&] {
      shard = plan.shard(rank);
      supervision_ = supervision_of(dataset, shard.vertices);
    });
    if (rank == 0) break;
    if (transport_->rank() == 0) {
      send_bytes(*transport_, rank, serialize(shard));
      send_bytes(*transport_, rank, serialize(supervision_));
    } else if (transport_->rank() == rank) {
      shard = receive_value<Shard>(*transport_, 0);
      supervision_ = receive_value<Supervision>(*transport_, 0);
    }
  }
  return shard;
}

at::Tensor Job::forward(Purpose purpose, std::uint64_t key, TimeSpent& time) {
  const at::AutoGradMode grad_mode(purpose == kTraining);
  model_->train(purpose == kTraining);
  return PassState(*model_, programs_.at(purpose), {transport_, config_.comm.compress == "bf16", &time}, key)
      .run(info_.classes);
}

std::span<const GlobalId> Job::output_ids(Purpose purpose) const {
  const Program& program = programs_.at(purpose);
  return std::span(program.ids).first(program.hops.back()->step().targets);
}

Supervision Job::output_supervision(Purpose purpose) const {
  Supervision selected;
  for (const Index row : std::span(programs_.at(purpose).rows).first(output_ids(purpose).size())) {
    selected.labels.push_back(supervision_.labels[row]);
    selected.splits.push_back(supervision_.splits[row]);
  }
  return selected;
}

}  // namespace graft
