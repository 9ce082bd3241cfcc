#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/src/job/tracing/traced_job.hpp"
#include "runtime/src/output/results.hpp"
#include "runtime/src/train/updates/gradient_sums.hpp"

/// For a program that has neither a task nor a loop of Graft's, and says what a pass computes only when it needs one.
namespace graft {

/// Computes through the pass's blocks, and keeps the results itself. It returns the number of its last block's targets.
using PassFunction = std::function<std::int64_t(const Pass&)>;

/// What a plan is made for.
struct PassKind {
  PassFunction traced;
  std::vector<at::Tensor> parameters;  // that `traced` reads, and whose gradients are to be summed
  bool trains = false;
  std::vector<Index> targets;       // of a pass that trains; empty for all vertices
  bool reads_earlier_rows = false;  // which only their owners have, so that no vertex can be replicated
};

/// One kind of pass on one rank. All that is not const is collective.
class PreparedPass {
 public:
  PreparedPass(std::unique_ptr<PreparedRank> rank, PlanSummary plan, Purpose purpose, TimeSpent& time);

  void forward(PassFunction function);
  /// Of any earlier `forward`, whose `parameters` stand for the traced ones. They get the sums of all ranks' gradients.
  void backward(const std::vector<at::Tensor>& outputs, const std::vector<at::Tensor>& gradients,
                std::span<const at::Tensor> parameters);
  /// The sum of all ranks' float32 tensors.
  at::Tensor sum(const at::Tensor& part);

  /// Those that this rank has the results for, in their order. No vertex is on two ranks.
  std::span<const GlobalId> vertices() const { return rank_->outputs(purpose_).vertices; }
  const PlanSummary& plan() const { return plan_; }

  /// Afterwards it has only its plan.
  void close();

 private:
  std::unique_ptr<PreparedRank> rank_;
  PlanSummary plan_;
  Purpose purpose_;
  TimeSpent* time_;
  std::unique_ptr<GradientSums> sums_;
};

/// Plans passes over any number of graphs with the same vertices. Each vertex keeps the owner that the first plan gave
/// it, so that one pass can go on from the rows of another.
class PassesOnDemand {
 public:
  /// Collective. The platform must outlive it.
  PassesOnDemand(Platform& platform, Config config);
  PassesOnDemand(const PassesOnDemand&) = delete;
  PassesOnDemand& operator=(const PassesOnDemand&) = delete;
  ~PassesOnDemand();

  /// Collective: returns the graph's number. Only rank 0's arrays count, and they must outlive this object.
  int add_graph(MemoryArrays arrays);
  /// Collective. The pass is closed when this object ends. Bad input is an AgreedError.
  std::shared_ptr<PreparedPass> plan(int graph, const PassKind& kind);

  /// With the time of all passes so far.
  RankReport report() const;
  at::Device device() const;

 private:
  struct Graph {
    DatasetInfo info;
    std::shared_ptr<Inputs> inputs = std::make_shared<Inputs>();  // only rank 0's have anything in them
  };

  TracedJob trace(const Graph& graph, const PassKind& kind) const;

  Platform* platform_;
  Config config_;
  Cluster cluster_;
  std::vector<Graph> graphs_;
  std::vector<int> owners_;  // on rank 0
  TimeSpent time_;
  /// A pass waits for its threads as it ends, so it ends here, and not wherever its user happens to drop it.
  std::vector<std::shared_ptr<PreparedPass>> passes_;
};

}  // namespace graft
