#include <graft/partition/planner.hpp>

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>

#include <set>

#include <graft/core/error.hpp>
#include <graft/core/host.hpp>

#include "locality.hpp"
#include "search.hpp"
#include "shard_builder.hpp"

namespace graft {
namespace {

/// How many sets of ranks get a sketch, at most, besides those of one rank.
constexpr int kMaxSketches = 3;
/// A sketch this much slower than the best is still refined, since refining may gain as much.
constexpr double kRefinedWithin = 1.1;

std::vector<bool> wanted_outputs(const PlanRequest& request, std::span<const Index> order, Purpose purpose) {
  const unsigned splits = purpose == kTraining ? bit_of(kTrain) : bit_of(kValidation) | bit_of(kTest);
  const bool all = purpose == kPrediction || !request.options.prune;
  std::vector<bool> wanted;
  for (const Index vertex : order) wanted.push_back(all || (request.splits[vertex] & splits) != 0);
  return wanted;
}

/// Each rank's share of the speed of all, on this model's mix of products and aggregation.
std::vector<double> measure_power(const Cluster& cluster, const Csr& graph, const Workload& workload) {
  Work mix{.bytes = 1};
  for (const StepWork& step : workload.steps)
    mix += input_work(step) + target_work(step, static_cast<double>(graph.entries()) / graph.rows());
  std::vector<double> power;
  power.reserve(cluster.ranks.size());
  for (const RankSpec& rank : cluster.ranks) power.push_back(1 / mix.seconds_on(rank));
  normalize(power);
  return power;
}

/// The sets of ranks worth trying: each group of the tree, and each without one of its parts.
void collect_teams(const Group& group, const std::vector<const Group*>& ancestors, std::set<std::vector<int>>& teams) {
  teams.insert(group.ranks);
  for (const Group* ancestor : ancestors) {
    std::vector<int> rest;
    std::ranges::set_difference(ancestor->ranks, group.ranks, std::back_inserter(rest));
    teams.insert(rest);
  }
  std::vector<const Group*> above = ancestors;
  above.push_back(&group);
  for (const Group& child : group.children) collect_teams(child, above, teams);
}

bool may_drop_ranks(const Problem& problem) { return problem.options.drop_ranks && problem.chooses_owners(); }

struct Choice {
  std::unique_ptr<Search> search;
  Candidate candidate;
};

/// All ranks, or with drop_ranks those that have memory for any row at all.
std::vector<int> usable_ranks(const Problem& problem) {
  const std::vector<int> all = other_ranks({}, problem.cluster->size());
  std::vector<int> usable;
  std::ranges::copy_if(all, std::back_inserter(usable), [&](int rank) {
    return problem.cluster->ranks[rank].memory_bytes > fixed_bytes(*problem.main->workload);
  });
  return may_drop_ranks(problem) && !usable.empty() ? usable : all;
}

Choice choose_team(const Problem& problem) {
  const Group tree = build_resource_tree(*problem.network, problem.power, usable_ranks(problem));
  constexpr std::size_t kMaxRanksForAllTeams = 16;
  std::set<std::vector<int>> teams{tree.ranks};
  if (may_drop_ranks(problem)) {
    collect_teams(tree.ranks.size() <= kMaxRanksForAllTeams ? tree : merge_levels(tree), {}, teams);
  }
  std::multimap<double, std::vector<int>> by_bound;
  for (const std::vector<int>& team : teams) by_bound.emplace(Search(problem, team).lower_bound(), team);

  std::vector<Choice> choices;
  double best = kUnlimited;
  for (int sketches = 0; const auto& [bound, team] : by_bound) {
    if (bound >= best) break;
    if (team.size() > 1 && team != tree.ranks && ++sketches > kMaxSketches) continue;
    auto search = std::make_unique<Search>(problem, team);
    const auto all =
        std::ranges::find_if(choices, [&](const Choice& choice) { return choice.search->ranks() == tree.ranks; });
    Candidate sketch = search->sketch(all == choices.end() ? nullptr : &all->candidate.owners);
    best = std::min(best, sketch.score);
    choices.push_back({std::move(search), std::move(sketch)});
  }
  const auto score = [](const Choice& choice) { return choice.candidate.score; };
  std::ranges::sort(choices, {}, score);
  for (std::size_t i = 0; i < choices.size(); ++i) {
    Candidate& candidate = choices[i].candidate;
    const bool promising = i == 0 || (i == 1 && candidate.score < kRefinedWithin * best);
    if (!promising && choices.front().candidate.valid) continue;
    candidate.tries = choices.front().candidate.tries;  // they share one budget
    candidate = choices[i].search->refine(std::move(candidate));
  }
  return std::move(*std::ranges::min_element(choices, {}, score));
}

/// Adds the passes of `companions` to the chosen plan, each with choices of its own, if there is memory for them.
bool add_companions(const Cluster& cluster, Choice& choice, std::span<const Demand* const> companions) {
  Candidate& chosen = choice.candidate;
  for (const Demand* demand : companions) chosen.passes.push_back(choice.search->adapt(chosen, *demand).passes.front());
  bool fits = true;
  for (const int rank : choice.search->ranks()) {
    chosen.peak_bytes[rank] = peak_bytes(chosen.passes, rank);
    fits = fits && chosen.peak_bytes[rank] <= cluster.ranks[rank].memory_bytes;
  }
  return fits;
}

/// Memory seldom binds, so the first search looks at the main pass alone.
Choice choose_plan(Problem& problem, const std::vector<const Demand*>& companions) {
  const Cluster& cluster = *problem.cluster;
  Choice choice = choose_team(problem);
  if (add_companions(cluster, choice, companions)) return choice;
  if (!companions.empty()) {
    problem.companions = companions;
    choice = choose_team(problem);
  }
  if (choice.candidate.missing_bytes == 0) return choice;
  std::string ranks;
  for (const int rank : choice.search->ranks()) {
    const double peak = choice.candidate.peak_bytes[rank];
    const double memory = cluster.ranks[rank].memory_bytes;
    if (peak > memory)
      ranks += fmt::format("; rank {} needs {:.0f} MiB and has {:.0f}", rank, peak / kMebibyte, memory / kMebibyte);
  }
  throw InputError(
      fmt::format("the job does not fit in memory: the best plan is {:.0f} MiB short{}. Add ranks or memory, or lower "
                  "model.hidden or model.layers",
                  std::ceil(choice.candidate.missing_bytes / kMebibyte), ranks));
}

PlanSummary summarize(const Problem& problem, const Decisions& decisions, const Candidate& chosen,
                      const Prediction& unmigrated) {
  const Prediction& prediction = chosen.prediction;
  const Cluster& cluster = *problem.cluster;
  const Migration& migration = *chosen.passes.front().migration;
  const std::vector<double> work = work_shares(cluster, prediction);
  PlanSummary summary{.predicted_epoch_seconds = prediction.seconds};
  for (int rank = 0; rank < cluster.size(); ++rank) {
    RankSummary& entry = summary.ranks.emplace_back(
        RankSummary{0, 0, problem.power[rank], work[rank], prediction.compute_seconds[rank],
                    chosen.peak_bytes[rank] / kMebibyte, std::vector<std::int64_t>(cluster.size())});
    for (std::size_t vertex = 0; vertex < decisions.owners.size(); ++vertex) {
      entry.owned += decisions.owners[vertex] == rank ? 1 : 0;
      entry.replicas += decisions.owners[vertex] != rank && migration.levels[rank][vertex] > 0 ? 1 : 0;
    }
  }
  for (std::size_t s = 0; const StepWork& step : problem.main->workload->steps) {
    for (const Flow& flow : migration.loads[s++].flows) {
      summary.ranks[flow.from].row_bytes_to[flow.to] += static_cast<std::int64_t>(flow.rows * step.forward.row_bytes);
      summary.ranks[flow.to].row_bytes_to[flow.from] += static_cast<std::int64_t>(flow.rows * step.backward.row_bytes);
    }
  }
  for (std::size_t index = 0; const Link& link : decisions.network.links()) {
    const double bytes = prediction.link_bytes[index];
    const double before = unmigrated.link_bytes[index++];
    if (bytes + before > 0) summary.links.push_back({link.name, bytes, bytes / link.bytes_per_second, before});
  }
  std::ranges::stable_sort(summary.links, std::greater(), &LinkSummary::seconds);
  return summary;
}

}  // namespace

Plan make_plan(const PlanRequest& request) {
  const Cluster& cluster = request.cluster;
  Csr undirected = symmetrize(*request.graph);
  const std::vector<Index> order = locality_order(undirected);
  undirected = cluster.size() > 1 ? induce(undirected, order) : Csr{std::vector<std::int64_t>(order.size() + 1)};
  const auto decisions = std::make_shared<Decisions>(Decisions{.graph = induce(*request.graph, order),
                                                               .global_ids = order,
                                                               .network = Network(cluster),
                                                               .workloads = request.workloads});
  std::vector<Demand> demands;
  demands.reserve(request.purposes.size());
  std::vector<const Demand*> companions;
  for (const Purpose purpose : request.purposes) {
    demands.emplace_back(decisions->graph, decisions->workloads[purpose], wanted_outputs(request, order, purpose),
                         combined_rates(cluster));
    if (demands.size() > 1) companions.push_back(&demands.back());
  }

  const Demand& main = demands.front();
  const Mapper mapper(undirected, main.vertex_seconds);
  Problem problem{&cluster,        &decisions->network,
                  request.options, measure_power(cluster, decisions->graph, *main.workload),
                  &mapper,         &main};
  problem.island_reach = request.island_reach;
  for (std::size_t vertex = 0; vertex < request.owners.size(); ++vertex)
    problem.fixed_owners.push_back(static_cast<std::int16_t>(request.owners[order[vertex]]));
  const auto [search, chosen] = choose_plan(problem, companions);
  decisions->owners = chosen.owners;
  for (std::size_t i = 0; i < demands.size(); ++i)
    decisions->migrations[request.purposes[i]] = chosen.passes[i].migration;

  PlanSummary summary = summarize(problem, *decisions, chosen,
                                  search->ranks().size() > 1 ? search->without_migration(chosen) : chosen.prediction);
  summary.tree =
      describe(build_resource_tree(decisions->network, problem.power, other_ranks({}, cluster.size())), cluster);
  summary.collectives = search->collectives();
  std::vector<int> owners(order.size());
  for (std::size_t vertex = 0; vertex < order.size(); ++vertex) owners[order[vertex]] = chosen.owners[vertex];
  return {std::move(summary), [decisions](int rank) { return build_shard(*decisions, rank); }, std::move(owners)};
}

}  // namespace graft
