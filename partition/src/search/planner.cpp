#include "partition/src/search/planner.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include <graft/core/error.hpp>

#include "core/src/cluster/host.hpp"
#include "core/src/util/buffer.hpp"
#include "core/src/util/invariant.hpp"
#include "partition/src/cost/packing_choice.hpp"
#include "partition/src/migration/batch_shares.hpp"
#include "partition/src/migration/shard_builder.hpp"
#include "partition/src/plan/blocks.hpp"
#include "partition/src/search/batch_advice.hpp"
#include "partition/src/search/search.hpp"
#include "partition/src/search/summary.hpp"
#include "partition/src/search/teams.hpp"

namespace graft {
namespace {

std::vector<bool> wanted_outputs(const PlanRequest& request, std::span<const Index> order, Purpose purpose) {
  std::vector<bool> wanted;
  for (const Index vertex : order)
    wanted.push_back(!request.options.prune || (request.needed_for[vertex] & bit_of(purpose)) != 0);
  return wanted;
}

/// `graph` is in that `order` already.
TypedGraph typed_graph_of(const PlanRequest& request, const Csr& graph, std::span<const Index> order) {
  TypedGraph typed;
  for (const Index vertex : order.first(request.feature_weights.size()))
    typed.feature_weights.push_back(request.feature_weights[vertex]);
  const auto is_by_relation = [](const Workload& one) {
    return std::ranges::any_of(one.steps, &StepWork::by_relation);
  };
  if (std::ranges::any_of(request.workloads, is_by_relation))
    typed.edges = request.relations != nullptr ? reorder(*request.relations, order) : as_one_relation(graph);
  return typed;
}

/// Each rank's share of the speed of all, on this model's mix of products and aggregation.
std::vector<double> measure_power(const Cluster& cluster, const Csr& graph, const Workload& workload) {
  Work mix{.bytes = 1};
  for (const StepWork& step : workload.chain())
    mix += input_work(step) + target_work(step, static_cast<double>(graph.entries()) / graph.rows());
  std::vector<double> power;
  power.reserve(cluster.ranks.size());
  for (const RankSpec& rank : cluster.ranks) power.push_back(1 / mix.seconds_on(rank));
  normalize(power);
  return power;
}

/// Adds the passes of `companions` to the chosen plan, each with choices of its own, if there is memory for them.
bool add_companions(TeamChoice& choice, std::span<const Demand* const> companions) {
  Candidate& chosen = choice.candidate;
  for (const Demand* demand : companions) chosen.passes.push_back(choice.search->adapt(chosen, *demand).passes.front());
  choice.search->appraise(chosen);
  return chosen.missing_bytes == 0;
}

/// Memory seldom binds, so the first search looks at the main pass alone. If no plan fits, it recomputes, and as a last
/// resort offloads.
TeamChoice choose_plan(Problem& problem, std::span<Workload> workloads, const std::vector<const Demand*>& companions) {
  const PlanOptions& options = problem.options;
  const Workload& main = *problem.main->workload;
  const bool can_recompute = can_go_in_blocks(main) ||
                             std::ranges::any_of(main.steps, [](const StepWork& step) { return step.sum_bytes > 0; });
  const auto recompute = [&] {
    for (Workload& workload : workloads) workload.recomputes = can_recompute;
  };
  if (options.recompute == Toggle::on) recompute();
  if (options.offload == Toggle::on) problem.offload = Toggle::on;
  TeamChoice choice = choose_team(problem);
  if (add_companions(choice, companions)) return choice;

  const auto search_again = [&] {
    choice = {};  // its migrations are large
    PhaseProgress progress("looking for a plan that fits in memory",
                           usual_passes(problem) * (1.0 + count_of(companions)));
    PhaseProgress* const outer = std::exchange(problem.progress, &progress);
    choice = choose_team(problem);
    problem.progress = outer;
  };
  problem.companions = companions;
  if (!companions.empty() && problem.cluster->size() > 1) search_again();
  if (choice.candidate.missing_bytes > 0 && can_recompute && options.recompute == Toggle::automatic) {
    recompute();
    search_again();
  }
  if (choice.candidate.missing_bytes > 0 && options.offload == Toggle::automatic) {
    problem.offload = Toggle::automatic;
    search_again();
  }
  return choice;
}

/// The search takes every slow link to bind. Only the chosen plan tells which do.
void keep_compression_to_binding_links(const Problem& problem, std::span<Workload> workloads, Workload& main,
                                       TeamChoice& choice) {
  const Compression asked = std::exchange(main.compression, Compression::none);
  choice.search->appraise(choice.candidate);
  const CostEstimate& exact = choice.candidate.estimate;
  const std::vector<bool> binding =
      find_binding_links(*problem.network, exact.link_bytes, std::ranges::max(exact.compute_seconds));
  for (Workload& workload : workloads) workload.binding_links = binding;
  main.compression = asked;
  if (asked != Compression::none) choice.search->appraise(choice.candidate);
}

/// The epoch under comm.compress=int8, or 0 unless that is faster by a third.
double seconds_if_int8_helps(const Problem& problem, Workload& main, const TeamChoice& choice) {
  constexpr double kLeastGain = 4.0 / 3;
  const double most_seconds = choice.candidate.estimate.expected_seconds / kLeastGain;
  if (!main.trains() || main.compression == Compression::int8 || problem.least_seconds > most_seconds) return 0;
  const Compression asked = std::exchange(main.compression, Compression::int8);
  const double seconds = seconds_on_all_ranks(problem, choice, most_seconds);
  main.compression = asked;
  return seconds <= most_seconds ? seconds : 0;
}

void require_memory(const Cluster& cluster, const TeamChoice& choice, const BatchAdvice& advice) {
  constexpr int kMostNamed = 8;
  if (choice.candidate.missing_bytes == 0) return;
  std::string ranks;
  for (int named = 0; const int rank : choice.search->ranks()) {
    const double peak = choice.candidate.memory[rank].peak_bytes;
    const double memory = cluster.ranks[rank].memory_bytes;
    if (peak > memory && ++named <= kMostNamed)
      ranks += fmt::format("; rank {} needs {:.0f} MiB and has {:.0f}", rank, peak / kMebibyte, memory / kMebibyte);
  }
  throw InputError(
      fmt::format("the job does not fit in memory: the best plan is {:.0f} MiB short{}. Add ranks or memory, or lower "
                  "model.hidden or model.layers{}",
                  std::ceil(choice.candidate.missing_bytes / kMebibyte), ranks,
                  advice.batch_size > 0 ? ". It would fit in batches, with " + advice.keys() : ""));
}

}  // namespace

Plan make_plan(const PlanRequest& request) {
  assert_invariant(std::ssize(request.needed_for) == request.graph->rows(), "each vertex says what it is needed for");
  const Cluster& cluster = request.cluster;
  const bool is_undirected = is_symmetrized(*request.graph);
  Csr undirected = is_undirected ? Csr() : symmetrize(*request.graph);
  const std::vector<Index> order = request.find_order(is_undirected ? *request.graph : undirected);
  undirected = cluster.size() > 1 && !is_undirected ? induce(undirected, order)
                                                    : Csr{std::vector<std::int64_t>(order.size() + 1)};
  const auto decisions = std::make_shared<Decisions>(Decisions{.graph = induce(*request.graph, order),
                                                               .global_ids = order,
                                                               .network = Network(cluster),
                                                               .workloads = request.workloads});
  if (request.release_graph) request.release_graph();

  decisions->typed = typed_graph_of(request, decisions->graph, order);
  for (const auto& [purpose, pairs] : request.pairs) decisions->pairs[purpose] = induce(pairs, order);

  std::vector<Demand> demands;
  demands.reserve(request.purposes.size());
  std::vector<const Demand*> companions;
  for (const Purpose purpose : request.purposes) {
    DemandedGraph demanded{&decisions->graph, &decisions->typed,
                           request.pairs.contains(purpose) ? &decisions->pairs[purpose] : nullptr,
                           wanted_outputs(request, order, purpose)};
    find_marked_shares(demanded, decisions->workloads[purpose]);
    demands.emplace_back(std::move(demanded), decisions->workloads[purpose], combined_rates(cluster));
    if (demands.size() > 1) companions.push_back(&demands.back());
  }

  const Demand& main = demands.front();
  const std::vector<double> vertex_seconds = main.vertex_seconds(combined_rates(cluster));
  const Mapper mapper(is_undirected ? decisions->graph : undirected, vertex_seconds, request.options.coarsen_edges);
  Problem problem{.cluster = &cluster,
                  .network = &decisions->network,
                  .options = request.options,
                  .power = measure_power(cluster, decisions->graph, *main.workload),
                  .mapper = &mapper,
                  .main = &main,
                  .least_seconds = std::reduce(vertex_seconds.begin(), vertex_seconds.end())};
  problem.island_reach = request.island_reach;
  for (std::size_t vertex = 0; vertex < request.owners.size(); ++vertex)
    problem.fixed_owners.push_back(static_cast<std::int16_t>(request.owners[order[vertex]]));

  PhaseProgress progress("looking for a plan", usual_passes(problem) + count_of(companions) + 1);
  problem.progress = &progress;
  TeamChoice choice = choose_plan(problem, decisions->workloads, companions);
  Workload& main_workload = decisions->workloads[request.purposes.front()];
  BatchAdvice batch_advice = advise_batches(problem, main_workload, choice);
  require_memory(cluster, choice, batch_advice);
  const double int8_seconds = seconds_if_int8_helps(problem, main_workload, choice);
  keep_compression_to_binding_links(problem, decisions->workloads, main_workload, choice);
  pool_trim();
  const Candidate& chosen = choice.candidate;
  decisions->owners = chosen.owners;
  for (Index vertex = 0; vertex < decisions->graph.rows(); ++vertex)
    decisions->has_loop.push_back(!is_undirected && decisions->graph.find(vertex, vertex) >= 0);
  for (std::size_t i = 0; i < demands.size(); ++i)
    decisions->migrations[request.purposes[i]] = chosen.passes[i].migration;

  std::vector<int> owners(order.size());
  for (std::size_t vertex = 0; vertex < order.size(); ++vertex) owners[order[vertex]] = chosen.owners[vertex];
  PlanSummary summary = summarize(problem, *choice.search, chosen, choice.unmigrated);
  summary.rivals = choice.rivals;
  summary.batch_advice = std::move(batch_advice);
  summary.int8_epoch_seconds = int8_seconds;
  return {std::move(summary), ShardBuilder(decisions), std::move(owners)};
}

}  // namespace graft
