#include "partition/src/migration/memory_model.hpp"

#include <algorithm>
#include <utility>

#include "core/src/cluster/host.hpp"

namespace graft {
namespace {

constexpr double kCopiesOfParameters = 6;     // values, gradients, their messages and Adam's moments
constexpr double kCopiesOfExchangedRows = 2;  // MPI buffers those that come before they are awaited
constexpr double kEdgeBytes = 4;
constexpr double kIndexedEdgeBytes = 32;  // where a step has a value for each edge
constexpr double kRowIndexBytes = 32;

double structure_bytes(const StepWork& step, const RankLoad& load) {
  const double directions = step.backward.row_bytes > 0 ? 2 : 1;
  return (step.linear ? 0 : (load.local_edges + load.ghost_edges) * kIndexedEdgeBytes) +
         directions * (((load.local_edges + load.ghost_edges + load.gathered_rows) * kEdgeBytes) +
                       ((load.inputs + load.bundles) * kRowIndexBytes));
}

/// Training keeps every step's results for backward; other passes keep only the last.
double activation_bytes(const Workload& workload, const std::vector<StepLoad>& steps, int rank) {
  const bool trains = workload.trains();
  double kept = trains ? 0 : steps.front().ranks[rank].inputs * workload.feature_bytes;
  double most_kept = 0;
  double most_passing = 0;
  double previous = 0;
  for (int s = 0; s < workload.depth(); ++s) {
    const StepWork& step = workload.steps[s];
    const RankLoad& load = steps[s].ranks[rank];
    const double results = (load.inputs * step.input_bytes) +
                           (load.targets * (step.target_bytes + (workload.recomputes ? 0 : step.sum_bytes))) +
                           ((load.local_edges + load.ghost_edges) * step.edge_bytes) +
                           (load.bundles * step.bundle_bytes);
    kept += results;
    most_kept = std::max(most_kept, kept);
    kept -= trains ? 0 : std::exchange(previous, results);
    most_passing =
        std::max(most_passing,
                 ((load.inputs + (kCopiesOfExchangedRows * load.exchanged_rows)) * step.forward.row_bytes) +
                     (load.bundles * step.bundle_bytes) + (workload.recomputes ? load.targets * step.sum_bytes : 0));
  }
  return most_kept + most_passing;
}

}  // namespace

double fixed_bytes(const Workload& workload) {
  return kProcessBytes + (kCopiesOfParameters * workload.gradient_bytes());
}

double peak_bytes(std::span<const PlannedPass> passes, int rank) {
  const Workload& first = *passes.front().demand->workload;
  double held = fixed_bytes(first);
  for (std::size_t pass = 0; pass < passes.size(); ++pass) {
    passes[pass].migration->levels[rank].for_each([&](Index vertex, int) {
      const auto holds = [&](const PlannedPass& earlier) {
        return earlier.migration->levels[rank][vertex] != Migration::kAbsent;
      };
      if (std::ranges::none_of(passes.first(pass), holds))
        held += first.feature_bytes * passes[pass].demand->feature_weight(vertex);
    });
  }

  if (first.learns_rows()) {
    const RankLoad& load = passes.front().migration->loads.back().ranks[rank];
    held += (load.inputs * first.fetch.input_bytes) + (load.targets * first.fetch.target_bytes);
  }

  double activations = 0;
  for (const PlannedPass& pass : passes) {
    const Workload& workload = *pass.demand->workload;
    const std::vector<StepLoad>& steps = pass.migration->loads;
    for (int s = 0; s < workload.depth(); ++s) held += structure_bytes(workload.steps[s], steps[s].ranks[rank]);
    activations = std::max(activations, activation_bytes(workload, steps, rank));
  }
  return held + activations;
}

}  // namespace graft
