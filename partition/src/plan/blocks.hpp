#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "partition/src/plan/workload.hpp"

/// A pass without gradients can go hop by hop, each in *blocks* of its targets, so that it holds the tensors of one
/// block's edges at a time. It then keeps each hop's results, and repeats the work on the rows that blocks share.
namespace graft {

/// For an edge of a step that has values on its edges, besides those.
inline constexpr double kIndexedEdgeBytes = 32;

/// One rank's part of a hop.
struct HopSize {
  double targets = 0;
  double edges = 0;
};

inline bool can_go_in_blocks(const Workload& workload) {
  const auto hops = steps_of(StepKind::hop, workload.steps);
  // Neither a mean over all vertices nor a model's own reduction over edges can be put together from blocks.
  return !workload.trains() && workload.complete_level < 0 && !std::ranges::all_of(hops, &StepWork::linear) &&
         std::ranges::all_of(hops, &StepWork::takes_sums);
}

/// What a pass in blocks keeps.
inline double bytes_of_results(const Workload& workload, std::span<const HopSize> hops) {
  double bytes = 0;
  for (std::size_t hop = 0; hop < hops.size(); ++hop) bytes += hops[hop].targets * workload.steps[hop].reduced_bytes;
  return bytes;
}

/// By hop; empty unless blocks would at least halve what the pass needs.
inline std::vector<int> count_blocks(const Workload& workload, std::span<const HopSize> hops) {
  constexpr double kLeastBlockBytes = 64 << 20;
  if (!can_go_in_blocks(workload)) return {};
  const double kept = bytes_of_results(workload, hops);
  const double of_block = std::max(kLeastBlockBytes, kept / 2);
  std::vector<int> blocks;
  for (std::size_t hop = 0; const HopSize& size : hops) {
    const StepWork& step = workload.steps[hop++];
    const double bytes = step.linear ? 0 : size.edges * (step.edge_bytes + kIndexedEdgeBytes);
    blocks.push_back(std::max(1, static_cast<int>(std::ceil(bytes / of_block))));
  }
  return std::ranges::max(blocks) * of_block > 2 * (of_block + kept) ? blocks : std::vector<int>();
}

}  // namespace graft
