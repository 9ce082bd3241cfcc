#include "partition/src/search/summary.hpp"

#include <algorithm>
#include <cmath>

#include "core/src/cluster/host.hpp"
#include "partition/src/cost/packing_choice.hpp"

namespace graft {
namespace {

/// What a rank may come to hold, over its predicted peak, if it keeps all blocks for the next epoch.
constexpr double kMostWaste = 1.5;

std::vector<RankSummary> summarize_ranks(const Problem& problem, const Candidate& chosen) {
  const Migration& migration = *chosen.passes.front().migration;
  const Workload& workload = *problem.main->workload;
  const std::vector<double> work = work_shares(*problem.cluster, chosen.estimate);

  std::vector<RankSummary> ranks;
  for (int rank = 0; rank < problem.cluster->size(); ++rank) {
    ranks.push_back({.owned = 0,
                     .replicas = 0,
                     .power_share = problem.power[rank],
                     .work_share = work[rank],
                     .predicted_compute_seconds = chosen.estimate.compute_seconds[rank],
                     .predicted_peak_mib = chosen.memory[rank].peak_bytes / kMebibyte,
                     .offload = chosen.memory[rank].offload});
    ranks.back().is_short_of_memory =
        ranks.back().offload != Offload::none ||
        kMostWaste * chosen.memory[rank].peak_bytes > problem.cluster->ranks[rank].memory_bytes;
    migration.levels[rank].for_each(
        [&](Index vertex, int level) { ranks.back().replicas += chosen.owners[vertex] != rank && level > 0 ? 1 : 0; });
  }

  for (const int owner : chosen.owners) ++ranks[owner].owned;
  for (int s = 0; s < count_of(migration.loads); ++s) {
    const StepWork& step = workload.steps[s];
    const std::array passes = passes_of(workload, s, chosen.estimate.steps_sent_first);
    const bool repeats = workload.recomputes && workload.trains() && step.sum_bytes > 0;
    for (const Flow& flow : migration.loads_of_pass()[s].flows) {
      const auto bytes_in = [&](const PassWork& pass) {
        return std::llround(bytes_of(*problem.network, workload, pass, flow));
      };
      ranks[flow.from].row_bytes_to[flow.to] +=
          bytes_in(passes.front()) + (repeats ? bytes_in(repeated_aggregation(step)) : 0);
      ranks[flow.to].row_bytes_to[flow.from] += bytes_in(passes.back());
    }
  }
  return ranks;
}

std::vector<LinkSummary> summarize_links(const Network& network, const CostEstimate& estimate,
                                         const CostEstimate& unmigrated) {
  constexpr std::size_t kMostLinks = 1024;
  std::vector<LinkSummary> links;
  for (std::size_t index = 0; const Link& link : network.links()) {
    const double bytes = estimate.link_bytes[index];
    const double before = unmigrated.link_bytes[index++];
    if (bytes + before > 0) links.push_back({link.name, bytes, bytes / link.bytes_per_second, before});
  }
  std::ranges::stable_sort(links, std::greater(), &LinkSummary::seconds);
  links.resize(std::min(kMostLinks, links.size()));
  return links;
}

/// Fails each kind of part in turn, at the rank whose exchanges take longest.
std::vector<FailureSummary> try_failures(const Problem& problem, const Fabric& fabric, const Search& search,
                                         const Candidate& chosen) {
  const std::vector<double>& busy = chosen.estimate.link_seconds;
  const int rank = std::ranges::max(search.ranks(), {}, [&](int working) { return busy[working]; });

  std::vector<FailureSummary> failures;
  for (const auto kind : {Fabric::Failure::kCable, Fabric::Failure::kTor, Fabric::Failure::kAggregation}) {
    Fabric worse = fabric;
    FailureSummary failure{
        worse.failed.emplace_back(FabricMap(fabric, problem.cluster->size()).working_part(kind, rank)).name()};
    failure.stops_job = !FabricMap(worse, problem.cluster->size()).is_connected();
    const Cluster cluster{.ranks = problem.cluster->ranks, .fabric = worse};
    if (!failure.stops_job) {
      failure.predicted_epoch_seconds =
          estimate_cost(cluster, Network(cluster), *problem.main->workload,
                        chosen.passes.front().migration->loads_of_pass(), search.collectives())
              .expected_seconds;
    }
    failures.push_back(failure);
  }
  return failures;
}

double seconds_for_memory(const Problem& problem, const Search& search, const Candidate& chosen) {
  Workload plain = *problem.main->workload;
  plain.recomputes = false;
  return chosen.estimate.expected_seconds - estimate_cost(*problem.cluster, *problem.network, plain,
                                                          chosen.passes.front().migration->loads_of_pass(),
                                                          search.collectives())
                                                .expected_seconds;
}

/// Where the backward pass waits for small sums, only so many gradients are under way as keep the slowest link busy.
CollectivePlan with_loads(CollectivePlan plan, const Network& network, const Workload& workload) {
  constexpr double kPauseSeconds = 0.02;  // for which a busy host may not answer
  constexpr double kCrossings = 4;
  plan.crosses_binding_link = crosses_binding_link(network, workload, plan);
  const auto waits = [](const StepWork& step) { return step.kind == StepKind::hop && step.backward.shared_sums > 0; };
  if (!plan.crosses_binding_link || std::ranges::none_of(workload.steps, waits)) return plan;
  double rate = kUnlimited;
  double latency = 0;
  for (const auto& [from, to] : plan.border_pairs()) {
    rate = std::min({rate, network.bandwidth(from, to), network.bandwidth(to, from)});
    latency = std::max(latency, network.latency(from, to));
  }
  const double values_per_byte = workload.compression == Compression::int8 ? sizeof(float) : 1;
  plan.window_bytes = std::max<std::int64_t>(
      2 * plan.chunk_bytes, std::llround(values_per_byte * rate * (kPauseSeconds + (kCrossings * latency))));
  return plan;
}

}  // namespace

PlanSummary summarize(const Problem& problem, const Search& search, const Candidate& chosen,
                      const CostEstimate& unmigrated) {
  const Cluster& cluster = *problem.cluster;
  const Network& network = *problem.network;
  const bool communicates = search.ranks().size() > 1;
  return {.predicted_epoch_seconds = chosen.estimate.expected_seconds,
          .tree = describe(build_resource_tree(network, problem.power, other_ranks({}, cluster.size())), cluster),
          .ranks = summarize_ranks(problem, chosen),
          .links = summarize_links(network, chosen.estimate, unmigrated),
          .recomputes = problem.main->workload->recomputes,
          .seconds_for_memory = seconds_for_memory(problem, search, chosen),
          .is_of_fabric = cluster.fabric.has_value(),
          .cluster = cluster.fabric ? "" : to_yaml(cluster),
          .failures = cluster.fabric && communicates ? try_failures(problem, *cluster.fabric, search, chosen)
                                                     : std::vector<FailureSummary>(),
          .collectives = with_loads(search.collectives(), network, *problem.main->workload),
          .deferred_bytes = chosen.estimate.deferred_bytes,
          .streamed_steps = chosen.estimate.streamed_steps,
          .steps_sent_first = chosen.estimate.steps_sent_first};
}

}  // namespace graft
