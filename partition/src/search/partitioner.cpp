#include <graft/partition/partitioner.hpp>

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "partition/src/search/planner.hpp"

namespace graft {
namespace {

/// A training pass of a GCN, which aggregates on the narrower side of each product.
Workload gcn_workload(std::span<const std::int64_t> widths) {
  constexpr double kValueBytes = sizeof(float);
  Workload workload{.feature_bytes = kValueBytes * static_cast<double>(widths.front())};
  for (std::size_t layer = 0; layer + 1 < widths.size(); ++layer) {
    const auto in = static_cast<double>(widths[layer]);
    const auto out = static_cast<double>(widths[layer + 1]);
    const double width = layer == 0 ? 0 : std::min(in, out);
    const Work product{.flops = 2 * in * out, .bytes = kValueBytes * (in + out)};
    workload.steps.push_back({.loops = SelfLoops::add,
                              .precomputed = layer == 0,
                              .forward = PassWork{.per_target = product}.exchange(width),
                              .backward = PassWork{.per_target = (layer == 0 ? 1 : 2) * product}.exchange(width),
                              .target_bytes = kValueBytes * (width + out),
                              .gradient_bytes = kValueBytes * (in + 1) * out});
  }
  return workload;
}

void check(const PartitionRequest& request) {
  if (request.vertices < 1 || request.vertices > kMaxVertices)
    throw InputError(fmt::format("there are {} vertices; expected 1 to {}", request.vertices, kMaxVertices));
  if (request.sources.size() != request.targets.size())
    throw InputError(fmt::format("there are {} sources and {} targets; give both for each edge", request.sources.size(),
                                 request.targets.size()));
  for (const auto ends : {request.sources, request.targets}) {
    const auto odd =
        std::ranges::find_if(ends, [&](std::int64_t vertex) { return vertex < 0 || vertex >= request.vertices; });
    if (odd != ends.end())
      throw InputError(
          fmt::format("edge {} names vertex {}, which is not in [0, {})", odd - ends.begin(), *odd, request.vertices));
  }

  if (request.cluster.empty() ? request.parts < 1 || request.parts > kMaxListedRanks : request.parts != 0)
    throw InputError(fmt::format("give either a cluster file, or 1 to {} parts", kMaxListedRanks));
  if (request.widths.size() < 2 || request.widths.size() > kMaxSteps + 1 || std::ranges::min(request.widths) < 1)
    throw InputError(fmt::format("give 2 to {} widths above 0", kMaxSteps + 1));
}

}  // namespace

Partition partition_graph(const PartitionRequest& request) {
  check(request);
  Csr graph = build_csr(static_cast<Index>(request.vertices), [&](const auto& emit) {
    for (std::size_t edge = 0; edge < request.sources.size(); ++edge)
      emit(static_cast<Index>(request.targets[edge]), static_cast<Index>(request.sources[edge]));
  });

  sort_and_merge(graph);
  const std::vector needed_for(request.vertices, bit_of(kTraining));
  const Cluster cluster = request.cluster.empty() ? uniform_cluster(request.parts) : read_cluster(request.cluster);
  Plan plan = make_plan({.graph = &graph,
                         .needed_for = needed_for,
                         .cluster = cluster,
                         .workloads = {gcn_workload(request.widths)},
                         .options = {.drop_ranks = request.drop_ranks},
                         .purposes = {kTraining}});
  return {std::move(plan.owners), plan.summary.predicted_epoch_seconds};
}

}  // namespace graft
