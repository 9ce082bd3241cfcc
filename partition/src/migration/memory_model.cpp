#include "partition/src/migration/memory_model.hpp"

#include <algorithm>
#include <utility>

#include "core/src/cluster/host.hpp"
#include "partition/src/plan/blocks.hpp"

namespace graft {
namespace {

constexpr double kCopiesOfParameters = 6;     // values, gradients, their messages and Adam's moments
constexpr double kCopiesOfExchangedRows = 2;  // MPI buffers those that come before they are awaited
constexpr double kEdgeBytes = 4;
constexpr double kRowIndexBytes = 32;
/// Assumed for a local disk; and the most that a GPU copies from and to memory that is not pinned.
constexpr double kFileBytesPerSecond = 1e9;
constexpr double kCopyBytesPerSecond = 8e9;

double structure_bytes(const StepWork& step, const RankLoad& load) {
  const double directions = step.backward.row_bytes > 0 ? 2 : 1;
  return (step.linear ? 0 : load.edges() * kIndexedEdgeBytes) +
         directions * (((load.local_edges + load.ghost_edges + load.gathered_rows) * kEdgeBytes) +
                       ((load.inputs + load.bundles) * kRowIndexBytes));
}

/// The part of that which can lie in a file.
double pageable_bytes(const StepWork& step, const RankLoad& load) {
  const double directions = step.backward.row_bytes > 0 ? 2 : 1;
  return step.precomputed ? 0 : directions * ((load.local_edges * kEdgeBytes) + (load.targets * sizeof(std::int64_t)));
}

/// What a step needs only while it runs: products and gradients that have no other row's place to take, and messages.
double passing_bytes(const Workload& workload, const StepWork& step, const RankLoad& load, DeviceKind device) {
  const bool is_alone = load.exchanged_rows == 0;
  double spared = 0;
  if (device != DeviceKind::cpu) {
    spared = workload.recomputes && workload.trains() ? -step.sum_bytes : 0;
  } else if (workload.trains()) {
    spared = is_alone && !workload.recomputes ? step.sum_bytes : step.aggregated_input_bytes;
  } else if (is_alone || workload.recomputes) {
    spared = step.sum_bytes;
  }
  // Products and gradients have a row for each input, and sums one for each target.
  const double rows = !workload.trains() && step.sum_bytes > 0 ? load.targets : load.inputs;
  return (rows * (step.forward.row_bytes - spared)) +
         (kCopiesOfExchangedRows * load.exchanged_rows * step.forward.row_bytes) + (load.bundles * step.bundle_bytes);
}

/// What the rank keeps of a pass in blocks, and their numbers; none if the pass goes whole.
std::pair<double, std::vector<int>> blocks_of(const PlannedPass& pass, int rank) {
  const Workload& workload = *pass.demand->workload;
  if (!workload.prefers_blocks && !workload.recomputes) return {};
  std::vector<HopSize> hops;
  for (const StepLoad& step : std::span(pass.migration->loads).first(steps_of(StepKind::hop, workload.steps).size()))
    hops.push_back({step.ranks[rank].targets, step.ranks[rank].edges()});
  std::vector<int> blocks = count_blocks(workload, hops);
  return {blocks.empty() ? 0 : bytes_of_results(workload, hops), std::move(blocks)};
}

struct Activations {
  double peak_bytes = 0;
  double offloaded_bytes = 0;
};

/// Training keeps what backward reads; other passes keep only the last step's results.
Activations activations_of(const PlannedPass& pass, int rank, DeviceKind device, bool offloads, bool copies_features) {
  const Workload& workload = *pass.demand->workload;
  const std::vector<StepLoad>& steps = pass.migration->loads_of_pass();
  const bool trains = workload.trains();
  double previous = copies_features ? steps.front().ranks[rank].inputs * workload.feature_bytes : 0;
  double kept = previous;
  double most_kept = 0;
  double most_passing = 0;
  double offloaded = 0;
  const auto [kept_of_blocks, blocks] = blocks_of(pass, rank);
  for (int s = 0; s < workload.depth(); ++s) {
    const StepWork& step = workload.steps[s];
    const RankLoad& load = steps[s].ranks[rank];
    const double sums = trains && !workload.recomputes ? load.targets * step.sum_bytes : 0;
    const bool is_in_blocks = s < count_of(blocks);
    const double of_targets = (load.targets * step.target_bytes) + (load.bundles * step.bundle_bytes) +
                              (load.edges() * (step.edge_bytes + (is_in_blocks ? kIndexedEdgeBytes : 0)));
    const double results = (load.inputs * step.input_bytes) + sums + (of_targets / (is_in_blocks ? blocks[s] : 1));
    kept += results;
    most_kept = std::max(most_kept, kept);
    most_passing = std::max(most_passing, passing_bytes(workload, step, load, device));

    const double saved = load.inputs * step.saved_input_bytes;
    const double unread = workload.recomputes ? 0 : std::min(saved, load.inputs * step.aggregated_input_bytes);
    const double moved = trains && offloads ? saved - unread + sums : 0;
    offloaded += moved;
    kept = std::max(0.0, kept - (trains ? unread + moved : std::exchange(previous, results)));
  }
  return {most_kept + most_passing + kept_of_blocks, offloaded};
}

/// The bytes of the features of all vertices that the rank holds in any pass.
double feature_bytes_of(std::span<const PlannedPass> passes, int rank) {
  double rows = 0;
  for (std::size_t pass = 0; pass < passes.size(); ++pass) {
    if (const RankLoad& load = passes[pass].migration->loads.front().ranks[rank]; pass == 0) {
      rows = load.inputs * load.input_weight;
      continue;
    }
    passes[pass].migration->levels[rank].for_each([&](Index vertex, int) {
      const auto holds = [&](const PlannedPass& earlier) {
        return earlier.migration->levels[rank][vertex] != Migration::kAbsent;
      };
      if (std::ranges::none_of(passes.first(pass), holds)) rows += passes[pass].demand->feature_weight(vertex);
    });
  }
  return rows * passes.front().demand->workload->feature_bytes;
}

}  // namespace

double fixed_bytes(const Workload& workload) {
  return kProcessBytes + (kCopiesOfParameters * workload.gradient_bytes());
}

MemoryUse memory_use(std::span<const PlannedPass> passes, int rank, const RankSpec& spec, Toggle offload) {
  const Workload& first = *passes.front().demand->workload;
  const double features = feature_bytes_of(passes, rank);
  double held = fixed_bytes(first) + features;
  double pageable = first.has_sparse_features ? 0 : features;
  for (int s = first.depth(); s < count_of(first.steps); ++s) {  // what a lookup reads and gives outlasts the pass
    const RankLoad& load = passes.front().migration->loads[s].ranks[rank];
    const StepWork& lookup = first.steps[s];
    held += (load.inputs * lookup.input_bytes) + (load.targets * lookup.marked.targets * lookup.target_bytes);
  }
  for (const PlannedPass& pass : passes) {
    const bool is_in_blocks = !blocks_of(pass, rank).second.empty();
    for (std::size_t s = 0; const StepWork& step : pass.demand->workload->chain()) {
      const RankLoad& load = pass.migration->loads[s].ranks[rank];
      // A schedule that is only restricted needs neither transposes nor an index of its edges.
      if (pass.demand->workload->batching.restricts() || is_in_blocks) held += structure_bytes({}, load);
      if (!is_in_blocks) held += structure_bytes(step, pass.migration->loads_of_pass()[s].ranks[rank]);
      ++s;
      pageable += pageable_bytes(step, load);
    }
  }

  const bool is_cpu = spec.device == DeviceKind::cpu;
  const double rate = is_cpu ? kFileBytesPerSecond : std::min(spec.copies.out, kCopyBytesPerSecond);
  const auto use_with = [&](Offload choice) {
    const auto activations = [&](const PlannedPass& pass) {
      const bool copies_features = pass.demand->workload->trains() == first.batching.restricts();
      return activations_of(pass, rank, spec.device, choice == Offload::activations, copies_features);
    };
    double peak = 0;
    for (const PlannedPass& pass : passes) peak = std::max(peak, held + activations(pass).peak_bytes);
    const double paged = is_cpu && choice != Offload::none ? pageable : 0;
    const double read_again = std::clamp(peak - spec.memory_bytes, 0.0, paged);
    return MemoryUse{choice, peak - paged, (read_again + (2 * activations(passes.front()).offloaded_bytes)) / rate};
  };
  for (const Offload choice : {Offload::none, Offload::constants}) {
    const MemoryUse use = use_with(choice);
    if (offload == Toggle::off || (offload == Toggle::automatic && use.peak_bytes <= spec.memory_bytes)) return use;
  }
  return use_with(Offload::activations);
}

}  // namespace graft
