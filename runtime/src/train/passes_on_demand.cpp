#include "runtime/src/train/passes_on_demand.hpp"

#include <ATen/Parallel.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <utility>

#include "comm/src/transport/control.hpp"
#include "runtime/src/device/tensors.hpp"
#include "runtime/src/exchange/tensor_sum.hpp"
#include "runtime/src/job/task_choice.hpp"
#include "runtime/src/model/pass_access.hpp"
#include "runtime/src/train/set_up.hpp"

namespace graft {
namespace {

/// Its scores are a column of zeros, since the function keeps its results.
class FunctionModel final : public Model {
 public:
  explicit FunctionModel(std::span<const at::Tensor> parameters) {
    for (int number = 0; const at::Tensor& parameter : parameters)
      register_parameter(std::to_string(number++), parameter);
  }

  void set_function(PassFunction function) { function_ = std::move(function); }

  at::Tensor forward(const Pass& pass) override {
    return at::zeros({function_(pass), 1}, at::TensorOptions(PassAccess(pass).device()).dtype(at::kFloat));
  }

 private:
  PassFunction function_;
};

}  // namespace

PreparedPass::PreparedPass(std::unique_ptr<PreparedRank> rank, PlanSummary plan, Purpose purpose, TimeSpent& time)
    : rank_(std::move(rank)),
      plan_(std::move(plan)),
      purpose_(purpose),
      time_(&time),
      sums_(new GradientSums(*rank_, {}, plan_.streamed_steps)) {}

void PreparedPass::close() {
  sums_.reset();
  rank_.reset();
}

void PreparedPass::forward(PassFunction function) {
  const Timed timed(*time_, "pass", &TimeSpent::total);
  auto& model = dynamic_cast<FunctionModel&>(rank_->model());
  model.set_function(std::move(function));
  rank_->forward({.purpose = purpose_, .hooks = {.stream = sums_.get()}}, *time_);
  model.set_function({});
}

void PreparedPass::backward(const std::vector<at::Tensor>& outputs, const std::vector<at::Tensor>& gradients,
                            std::span<const at::Tensor> parameters) {
  const Timed timed(*time_, "pass", &TimeSpent::total);
  sums_->move_to(parameters);
  sums_->backward(outputs, gradients, *time_);
}

at::Tensor PreparedPass::sum(const at::Tensor& part) {
  const Timed timed(*time_, "sum", &TimeSpent::total);
  const Timed waiting(*time_, "wait for rows", &TimeSpent::waiting_for_rows);
  return start_sum(rank_->device(), rank_->collectives(), part)();
}

PassesOnDemand::PassesOnDemand(Platform& platform, Config config) : platform_(&platform), config_(std::move(config)) {
  config_.plan.drop_ranks = config_.plan.defers_gradients = false;
  platform.test_device();
  if (config_.cluster.empty()) {
    cluster_ = platform.measure();
    return;
  }
  Transport& transport = platform.transport();
  agree_with_first(transport, [&] { cluster_ = read_cluster_of(config_.cluster, transport.size()); });
}

PassesOnDemand::~PassesOnDemand() {
  for (const std::shared_ptr<PreparedPass>& pass : passes_) pass->close();
}

int PassesOnDemand::add_graph(MemoryArrays arrays) {
  Transport& transport = platform_->transport();
  Graph graph;
  agree_with_first(transport, [&] {
    Dataset& dataset = graph.inputs->dataset =
        load_dataset({.undirected = Undirected::off, .arrays = std::move(arrays)}, Requires::features);
    dataset.info.schema.outputs = 1;
    graph.info = dataset.info;
  });
  broadcast(transport, graph.info);
  graphs_.push_back(std::move(graph));
  return count_of(graphs_) - 1;
}

TracedJob PassesOnDemand::trace(const Graph& graph, const PassKind& kind) const {
  TracedJob job{.config = config_, .info = graph.info, .inputs = graph.inputs};
  job.config.plan.replicate &= !kind.reads_earlier_rows;
  job.purposes = {kind.trains ? kTraining : kPrediction};

  // The targets take the place of a training split.
  job.info.split_sizes[kTrain] = kind.targets.empty() ? job.info.vertices : std::ssize(kind.targets);
  if (platform_->transport().rank() == 0) {
    std::vector<SplitBits>& splits = job.inputs->dataset.splits;
    splits.assign(job.info.vertices, kind.targets.empty() ? bit_of(kTrain) : 0);
    for (const Index target : kind.targets) splits.at(target) = bit_of(kTrain);
  }
  job.task = make_task(job.config, JobKind::predict, job.info, job.model.trace);

  const auto model = std::make_shared<FunctionModel>(kind.parameters);
  model->set_function(kind.traced);
  job.model.model = model;
  agree(platform_->transport(), [&] { job.model.trace = trace_model(*model, job.info, false); });
  model->set_function({});
  return job;
}

std::shared_ptr<PreparedPass> PassesOnDemand::plan(int graph, const PassKind& kind) {
  Transport& transport = platform_->transport();
  std::erase_if(passes_, [](const std::shared_ptr<PreparedPass>& pass) { return pass.use_count() == 1; });
  TracedJob job = trace(graphs_.at(graph), kind);

  transport.set_phase("planning");
  Plan plan;
  agree_with_first(transport, [&] {
    PlanningJob planning = job.planning({});
    planning.owners = owners_;
    plan = plan_for(planning, cluster_, CachedPlan::none);
    owners_ = plan.owners;
  });
  RankShare share = hand_out(transport, plan, job.inputs->dataset, *job.task, job.model.trace, job.purposes,
                             job.config.model.recency);
  plan = {};
  std::unique_ptr<PreparedRank> rank = prepare_rank(*platform_, job, share);
  transport.set_phase("the script");
  auto pass = std::make_shared<PreparedPass>(std::move(rank), std::move(share.plan), job.purposes.front(), time_);
  passes_.push_back(pass);
  return pass;
}

RankReport PassesOnDemand::report() const {
  return {.time = time_,
          .peak_bytes = peak_resident_bytes(),
          .threads = at::get_num_threads(),
          .device = platform_->device().name(),
          .device_bytes = platform_->device_bytes()};
}

at::Device PassesOnDemand::device() const { return torch_device(platform_->device()); }

}  // namespace graft
