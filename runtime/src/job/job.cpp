#include "runtime/src/job/job.hpp"

#include <spdlog/fmt/fmt.h>

#include "comm/src/transport/control.hpp"
#include "core/src/util/hash.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/readers/load_dataset.hpp"
#include "datasets/src/tools/tools.hpp"
#include "runtime/src/model/registry.hpp"
#include "runtime/src/output/console.hpp"
#include "runtime/src/task/metrics.hpp"

namespace graft {
namespace {

constexpr const char* kSplitsKey = "splits";

/// For weights that do not say: the extent that differs between models of one and of two outputs.
std::int64_t count_outputs(const ModelFactory& factory, const Config& config, DataSchema schema,
                           std::span<const NamedTensor> weights, const ModelMemoryLimit& memory_limit) {
  const auto shapes_for = [&](std::int64_t outputs) {
    schema.outputs = outputs;
    return export_weights(*make_model(factory, config, schema, memory_limit));
  };
  const std::vector<NamedTensor> one = shapes_for(1);
  const std::vector<NamedTensor> two = shapes_for(2);
  for (std::size_t i = 0; i < std::min(one.size(), two.size()); ++i) {
    const auto stored = std::ranges::find(weights, one[i].name, &NamedTensor::name);
    if (stored == weights.end() || stored->values.empty() || stored->shape.size() != one[i].shape.size()) continue;
    for (std::size_t axis = 0; axis < one[i].shape.size(); ++axis) {
      if (one[i].shape[axis] == 1 && two[i].shape[axis] == 2)
        return std::min<std::int64_t>(stored->shape[axis], kMaxClasses);
    }
  }
  return 1;
}

/// What a schedule's validity depends on.
std::string describe_steps(const Workload& workload) {
  std::string text;
  for (const StepWork& step : workload.steps) {
    text += fmt::format("{}{}{}{}", text.empty() ? "" : ", ", step.precomputed ? "kept" : "exchanged",
                        step.linear ? "" : " non-linear", step.loops == SelfLoops::add ? " with loops" : "");
  }
  return "[" + text + "]" +
         (workload.complete_level < 0 ? "" : fmt::format(" unpruned to {}", workload.complete_level));
}

}  // namespace

PlanIdentity identify(const Config& config, const Dataset& dataset, const Trace& trace, int ranks) {
  return {
      {kRanksKey, fmt::to_string(ranks), "the number of ranks"},
      {"graph",
       fmt::format("{} vertices and {} edges (hash {:016x})", dataset.info.vertices, dataset.info.edges,
                   hash_of(dataset.graph.columns, hash_of(dataset.graph.offsets))),
       "the graph"},
      {kSplitsKey, fmt::format("{:016x}", hash_of(dataset.splits)), "the hash of the split masks"},
      {"features", fmt::to_string(dataset.info.features.width), "the number of features"},
      {"outputs", fmt::to_string(dataset.info.schema.outputs), "the number of classes"},
      {"island_reach", std::array{"one rank", "one host", "any"}[static_cast<int>(reach_of(config.comm))],
       "the reach of an island (comm.islands and comm.planes change it)"},
      {"model.type", config.model.type},
      {"model.layers", fmt::to_string(config.model.layers)},
      {"model.hidden", fmt::to_string(config.model.hidden)},
      {"steps", describe_steps(trace.workloads[kTraining]) + " then " + describe_steps(trace.workloads[kEvaluation]),
       "the model's steps (model.input_dropout and model.norm change them)"}};
}

Plan plan_for(const Config& config, const Dataset& dataset, const Trace& trace, const Cluster& cluster,
              const std::vector<Purpose>& purposes) {
  const std::vector<int> owners =
      config.plan.parts.empty() ? std::vector<int>() : read_parts(config.plan.parts, dataset, cluster.size());
  std::vector<Workload> workloads = trace.workloads;
  for (Workload& workload : workloads) workload.halves_slow_rows = config.comm.compress == Compression::bf16;
  return make_plan(
      {&dataset.graph, dataset.splits, cluster, workloads, config.plan, purposes, owners, reach_of(config.comm)});
}

Job::Job(Platform& platform, Config config, const JobSetup& setup)
    : platform_(&platform), transport_(&platform.transport()), config_(std::move(config)) {
  Transport& transport = *transport_;
  const std::vector<Purpose>& purposes = setup.purposes;
  platform.test_device();
  const ModelFactory& factory = setup.model ? setup.model : factory_of(config_.model.type);
  const ModelMemoryLimit memory_limit = find_memory_limit(setup);

  Shard shard;
  std::shared_ptr<FeatureSource> source;
  {
    Dataset dataset;  // on rank 0 alone, and only until the shards are out
    SavedWeights weights;
    transport.set_phase("the reading of the dataset");
    agree_with_first(transport, [&] {
      if (!config_.model.init_from.empty()) weights = read_weights(config_.model.init_from);
      dataset = setup.dataset ? setup.dataset() : read_inputs(purposes.front(), factory, weights, memory_limit);
      if (setup.inspect) setup.inspect(dataset);
    });
    info_ = dataset.info;
    broadcast(transport, info_);
    build_model(factory, weights, memory_limit);
    agree_with_first(transport, [&] { check_settings(purposes.front()); });
    if (setup.prints_dataset && transport.rank() == 0) print_dataset(config_, dataset, trace_.uses_edge_weights);
    shard = hand_out(obtain_plan(dataset, setup), dataset);
    source = dataset.features;
    if (purposes.front() == kPrediction) user_ids_ = std::move(dataset.ids);
  }
  pool_trim();
  pool_set_thrifty(plan_.ranks[transport.rank()].is_short_of_memory);
  if (setup.prints_plan && transport.rank() == 0) print_plan(plan_);
  transport.set_phase("the loading of the features");

  agree(transport, [&] {
    if (!source && info_.features.plain) source = find_plain_features(config_.dataset.path);
  });
  features_ = load_features(transport, source.get(), info_.features, shard, trace_.needs);
  for (const Purpose purpose : purposes)
    schedules_.try_emplace(purpose, std::move(shard.schedules[purpose]), shard, features_, device(),
                           plan_.collectives.chunk_bytes);
  collectives_ = platform.connect(plan_.collectives);
  model_->to(torch_device(device()));
  shard = {};
  source.reset();
  pool_trim();
}

ModelMemoryLimit Job::find_memory_limit(const JobSetup& setup) const {
  ModelMemoryLimit memory_limit;
  agree_with_first(*transport_, [&] {
    if (!setup.cluster && config_.plan.path.empty() && !config_.cluster.empty())
      memory_limit = memory_limit_in(read_cluster_of(config_.cluster, transport_->size()), config_.plan);
  });
  broadcast(*transport_, memory_limit);
  return within_host(memory_limit, platform_->hosts(), transport_->rank());
}

Dataset Job::read_inputs(Purpose purpose, const ModelFactory& factory, const SavedWeights& weights,
                         const ModelMemoryLimit& memory_limit) const {
  const bool predicts = purpose == kPrediction;
  Dataset dataset =
      load_dataset(config_.dataset, predicts ? Requires::features : Requires::labels, weights.notes.schema);
  DataSchema& schema = dataset.info.schema;
  if (predicts && weights.notes.schema.outputs == 0) {
    const std::int64_t outputs = count_outputs(factory, config_, schema, weights.tensors, memory_limit);
    if (std::exchange(schema.outputs, outputs) != outputs) schema.output_names.clear();
    if (config_.dataset.task != LabelKind::multiclass) schema.task = config_.dataset.task.value_or(schema.task);
  }
  if (predicts) dataset.labels.clear();
  return dataset;
}

void Job::build_model(const ModelFactory& factory, const SavedWeights& saved, const ModelMemoryLimit& memory_limit) {
  std::vector<NamedTensor> weights;
  agree(*transport_, [&] {
    model_ = make_model(factory, config_, info_.schema, memory_limit);
    if (transport_->rank() != 0) return;
    if (!config_.model.init_from.empty()) import_weights(*model_, saved.tensors, config_.model.init_from);
    weights = export_weights(*model_);
  });
  trace_ = trace_model(*model_, info_);
  std::vector<std::vector<std::string>> first_calls = trace_.calls;
  broadcast(*transport_, first_calls);
  if (first_calls != trace_.calls)
    throw ContractError(
        "the model makes other calls here than on rank 0; run the same program and model on every host");
  // Also without a file: processors of different kinds may round the same random draw differently.
  broadcast(*transport_, weights);
  import_weights(*model_, weights, "the weights of rank 0");
}

/// Refuses what would otherwise fail only after the plan is made, or after the last epoch.
void Job::check_settings(Purpose purpose) const {
  if (purpose == kPrediction) {
    std::vector<std::string> offered;
    offered.reserve(trace_.embeddings.size());
    for (const auto& [name, width] : trace_.embeddings) offered.push_back(name);
    for (const std::string& name : config_.predict.embeddings) {
      if (name == "all" || trace_.embeddings.contains(name)) continue;
      throw InputError(
          fmt::format("predict.embeddings has {}; this model offers {}", quote(name), quote_some(offered)));
    }
    return;
  }
  const Objective objective(config_.train, info_);
  const Metrics metrics(config_.train.metrics, info_);
  to_json(WeightNotes{info_.schema, record_keys(config_)});
  if (config_.train.patience > 0 && info_.split_sizes[kValidation] == 0)
    throw InputError(
        "train.patience needs a validation split, and the dataset has none; add one, or set train.patience=0");
  metrics.warn_if_blind();
}

Plan Job::obtain_plan(const Dataset& dataset, const JobSetup& setup) const {
  const int ranks = transport_->size();
  std::optional<Cluster> cluster = setup.cluster;
  if (!cluster && measures_cluster(config_)) cluster = platform_->measure();

  transport_->set_phase("planning");
  Plan plan;
  agree_with_first(*transport_, [&] {
    if (cluster || config_.plan.path.empty()) {
      plan = plan_for(config_, dataset, trace_, cluster ? *cluster : read_cluster_of(config_.cluster, ranks),
                      setup.purposes);
      return;
    }
    PlanIdentity identity = identify(config_, dataset, trace_, ranks);
    if (setup.purposes.front() == kPrediction)  // it predicts every vertex
      std::erase_if(identity, [](const PlanFact& fact) { return fact.key == kSplitsKey; });
    plan = read_plan(config_.plan.path, identity);
  });
  return plan;
}

Shard Job::hand_out(const Plan& plan, const Dataset& dataset) {
  transport_->set_phase("the handing out of the shards");
  std::string summary = to_json(plan.summary);
  broadcast(*transport_, summary);
  plan_ = summary_from_json(summary);

  Shard shard;
  for (int rank = transport_->size() - 1; rank >= 0; --rank) {
    agree_with_first(*transport_, [&] {
      shard = plan.shard(rank);
      if (trace_.uses_edge_weights) attach_weights(shard, dataset.graph);
      supervision_ = {};
      for (const GlobalId vertex : shard.vertices) supervision_.add(dataset.labels, dataset.splits, to_integer(vertex));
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

at::Tensor Job::forward(Purpose purpose, std::int64_t epoch, TimeSpent& time, Embeddings* embeddings,
                        WeightHook before_use, GradientStream* stream) {
  const at::AutoGradMode grad_mode(purpose == kTraining);
  const Timed timed(time, "forward");
  model_->train(purpose == kTraining);
  const PassContext context{.info = &info_,
                            .wire = {transport_, config_.comm.compress == Compression::bf16, &time, collectives_.get(),
                                     &device(), platform_->sends_from_device(), plan_.recomputes},
                            .key = mix(mix(0, config_.train.seed), epoch),
                            .traced = &trace_.calls[purpose],
                            .embeddings = embeddings,
                            .before_use = std::move(before_use),
                            .stream = stream};
  return PassState(*model_, schedules_.at(purpose), context).run().contiguous();
}

std::span<const GlobalId> Job::output_ids(Purpose purpose) const {
  const PreparedSchedule& program = schedules_.at(purpose);
  return std::span(program.ids).first(program.hops.back()->step().targets);
}

Supervision Job::output_supervision(Purpose purpose) const {
  Supervision selected;
  for (const Index row : std::span(schedules_.at(purpose).rows).first(output_ids(purpose).size()))
    selected.add(supervision_.labels, supervision_.splits, row);
  return selected;
}

std::string Job::from_first_worker(const std::function<std::string()>& bytes) const {
  const int worker = plan_.collectives.ranks().front();
  if (transport_->rank() == 0) return worker == 0 ? bytes() : receive_bytes(*transport_, worker);
  if (transport_->rank() == worker) send_bytes(*transport_, 0, bytes());
  return "";
}

}  // namespace graft
