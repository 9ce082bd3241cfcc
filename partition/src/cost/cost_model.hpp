#pragma once

#include <vector>

#include "core/src/cluster/cluster.hpp"
#include "core/src/cluster/collective_plan.hpp"
#include "partition/src/plan/workload.hpp"

namespace graft {

/// What sending, or receiving, one byte costs a rank: the copies and the network stack.
inline constexpr Work kMessageWork{.bytes = 18};

/// The sizes of one rank's part of one step.
struct RankLoad {
  double inputs = 0;
  double targets = 0;
  double local_edges = 0;       // of the block
  double ghost_edges = 0;       // of the block
  double gathered_rows = 0;     // read to form the outgoing rows
  double exchanged_rows = 0;    // sent or received
  double bundles = 0;           // of the targets, in a step by relation
  double input_weight = 1;      // the inputs' mean work, relative to that of all vertices
  double summed_edges = 0;      // the part of the gathered rows that go into partial sums
  double boundary_targets = 0;  // that read a ghost
  double filtered_edges = 0;    // that the restriction to a batch goes through

  double edges() const { return local_edges + ghost_edges + summed_edges; }
  /// The rows that the block forms.
  double sums() const { return bundles > 0 ? bundles : targets; }
};

struct Flow {
  int stage = 0;
  int from = 0;
  int to = 0;
  double vertices = 0;
  double sums = 0;
};

struct StepLoad {
  std::vector<RankLoad> ranks;
  std::vector<Flow> flows;  // by stage
};

struct CostEstimate {
  double seconds = 0;  // if every rank computes at just its measured rate; plans are compared by this
  /// What to expect of a run. Where the ranks are level and wait for little else, they wait for whichever is slowest by
  /// chance.
  double expected_seconds = 0;
  std::vector<Work> work;               // by rank, without messages
  std::vector<double> compute_seconds;  // by rank, with the handling of messages
  std::vector<double> link_seconds;     // by rank: how long the links of its exchanges are busy

  std::vector<double> link_bytes;            // by link
  std::vector<std::int64_t> deferred_bytes;  // as in PlanSummary
  std::vector<int> streamed_steps;
  std::vector<int> steps_sent_first;
};

/// The one cost model: plays a pass through, rank by rank and link by link, in the order in which the runtime works.
/// If the workload has gradients, that includes the backward pass and the all-reduce. A rank also spends its
/// `offload_seconds`, if any are given.
CostEstimate estimate_cost(const Cluster& cluster, const Network& network, const Workload& workload,
                           const std::vector<StepLoad>& steps, const CollectivePlan& collectives,
                           std::span<const double> offload_seconds = {});

/// What a flow takes on its links.
double bytes_of(const Network& network, const Workload& workload, const PassWork& pass, const Flow& flow);
/// A step's forward and backward work, on the side of its product that `steps_sent_first` says.
std::array<PassWork, 2> passes_of(const Workload& workload, int step, std::span<const int> steps_sent_first);
/// What the backward pass adds to a step if it recomputes.
PassWork repeated_aggregation(const StepWork& step);

/// The work of a target row with `degree` edges, and of an input row, forward and backward together. With batches, it
/// is the mean over the updates.
Work target_work(const StepWork& step, double degree, double bundles = 1);
Work input_work(const StepWork& step);

}  // namespace graft
