#include "partition/src/cost/batch_loads.hpp"

#include <algorithm>
#include <cmath>

namespace graft {
namespace {

/// The marked share of rows that a batch reads so often each. Where few reads find a row that is marked already, it
/// grows with the reads; where most do, it hardly changes.
double marked_share(const MarkedShares& marked, double reads_per_row) {
  const double new_rows_per_read = std::min(1.0, marked.inputs / marked.reads_per_input);
  return std::min(1.0, marked.inputs * std::pow(reads_per_row / marked.reads_per_input, new_rows_per_read));
}

/// The share of the vertices' rows that travel.
double share_of_ghosts(const StepWork& step, const StepLoad& planned) {
  if (step.kind == StepKind::lookup) return step.marked.targets;
  double rows = 0;
  double reads = 0;
  for (const RankLoad& load : planned.ranks) reads += load.ghost_edges;
  for (const Flow& flow : planned.flows) {
    rows += flow.vertices;
    reads -= flow.sums;
  }
  return rows == 0 ? 0 : marked_share(step.marked, step.marked.edges * std::max(1.0, reads / rows));
}

/// `targets` are the marked ones.
void restrict_load(const StepWork& step, double targets, double ghosts, RankLoad& load) {
  const MarkedShares& marked = step.marked;
  const double of_targets = load.targets > 0 ? targets / load.targets : marked.targets;
  const double of_edges = std::min(1.0, marked.edges * of_targets / marked.targets);
  load.filtered_edges = load.edges() * std::min(1.0, marked.edges_into_targets * of_targets / marked.targets);
  load.gathered_rows = ((load.gathered_rows - load.summed_edges) * ghosts) + (load.summed_edges * marked.edges);
  load.summed_edges *= marked.edges;
  load.local_edges *= of_edges;
  load.ghost_edges *= of_edges;
  load.bundles *= of_targets;
  load.boundary_targets = std::min(load.boundary_targets * of_targets, load.ghost_edges);
  load.targets = targets;
  load.exchanged_rows = 0;

  const double reads = (targets + load.local_edges + load.gathered_rows) / std::max(1.0, load.inputs);
  if (step.kind == StepKind::lookup) {
    load.inputs *= marked.inputs;
  } else {
    load.inputs = step.precomputed ? targets : std::max(targets, load.inputs * marked_share(marked, reads));
  }
}

}  // namespace

std::vector<StepLoad> loads_of_batch(const Workload& workload, std::vector<StepLoad> planned) {
  const auto restrict_step = [&](int s, const StepLoad* next) {
    const StepWork& step = workload.steps[s];
    const double ghosts = share_of_ghosts(step, planned[s]);
    for (std::size_t rank = 0; RankLoad& load : planned[s].ranks)
      restrict_load(step, next != nullptr ? next->ranks[rank++].inputs : load.targets * step.marked.targets, ghosts,
                    load);
    for (Flow& flow : planned[s].flows) {
      flow.vertices *= ghosts;
      flow.sums *= step.marked.edges_into_targets;  // those of targets with many edges are the likeliest
      for (const int rank : {flow.from, flow.to}) planned[s].ranks[rank].exchanged_rows += flow.vertices + flow.sums;
    }
  };
  for (int s = workload.depth() - 1; s >= 0; --s)
    restrict_step(s, s + 1 < workload.depth() ? &planned[s + 1] : nullptr);
  for (int s = workload.depth(); s < count_of(planned); ++s) restrict_step(s, planned.data());
  return planned;
}

}  // namespace graft
