#include "partition/src/search/teams.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/src/util/buffer.hpp"

namespace graft {
namespace {

/// How many sets of ranks get a sketch, at most, besides those of one rank.
constexpr int kMaxSketches = 3;
/// A sketch this much slower than the best is still refined, since refining may gain as much.
constexpr double kRefinedWithin = 1.1;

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

/// The more ranks, the fewer kinds of team: in the end only the stronger half, its stronger half, and so on.
std::set<std::vector<int>> teams_of(const Group& tree) {
  constexpr std::size_t kMaxRanksForAllGroups = 16;
  constexpr std::size_t kMaxRanksForAllLevels = 64;
  std::set<std::vector<int>> teams{tree.ranks};
  if (tree.ranks.size() <= kMaxRanksForAllLevels) {
    collect_teams(tree.ranks.size() <= kMaxRanksForAllGroups ? tree : merge_levels(tree), {}, teams);
    return teams;
  }
  for (const Group* group = &tree; !group->children.empty();) {
    group = &*std::ranges::max_element(group->children, {}, &Group::power);
    teams.insert(group->ranks);
  }
  return teams;
}

bool may_drop_ranks(const Problem& problem) { return problem.options.drop_ranks && problem.chooses_owners(); }

/// All ranks, or with drop_ranks those that have memory for any row at all.
std::vector<int> usable_ranks(const Problem& problem) {
  const std::vector<int> all = other_ranks({}, problem.cluster->size());
  std::vector<int> usable;
  std::ranges::copy_if(all, std::back_inserter(usable), [&](int rank) {
    return problem.cluster->ranks[rank].memory_bytes > fixed_bytes(*problem.main->workload);
  });
  return may_drop_ranks(problem) && !usable.empty() ? usable : all;
}

using Bounds = std::multimap<double, std::vector<int>>;

/// The nearest of the other teams. One whose lower bound ruled it out is taken to come close to that.
std::vector<RivalSummary> list_rivals(const Problem& problem, const Bounds& bounds, std::span<const TeamChoice> tried,
                                      const TeamChoice& chosen) {
  constexpr double kOverBound = 1.15;
  constexpr std::size_t kMostRivals = 4;
  std::vector<RivalSummary> rivals;
  for (const auto& [bound, team] : bounds) {
    if (team == chosen.search->ranks()) continue;
    const auto found = std::ranges::find(tried, team, [](const TeamChoice& one) { return one.search->ranks(); });
    double power = 0;
    for (const int rank : team) power += problem.power[rank];
    if (found == tried.end() && bound >= chosen.candidate.score)
      rivals.push_back({team, kOverBound * bound, kOverBound * problem.least_seconds / power});
    if (found == tried.end() || !found->candidate.valid) continue;
    const CostEstimate& estimate = found->candidate.estimate;
    rivals.push_back({team, estimate.expected_seconds, std::ranges::max(estimate.compute_seconds)});
  }
  std::ranges::stable_sort(rivals, {}, &RivalSummary::predicted_epoch_seconds);
  rivals.resize(std::min(kMostRivals, rivals.size()));
  return rivals;
}

TeamChoice choose_among(const Problem& problem, const std::set<std::vector<int>>& teams) {
  const std::vector<int> everyone = usable_ranks(problem);
  Bounds by_bound;
  for (const std::vector<int>& team : teams) by_bound.emplace(Search(problem, team).lower_bound(), team);

  std::vector<TeamChoice> choices;
  const auto of_everyone = [&] {
    return std::ranges::find(choices, everyone, [](const TeamChoice& one) { return one.search->ranks(); });
  };
  double best = kUnlimited;
  for (int sketches = 0; const auto& [bound, team] : by_bound) {
    if (bound >= best) break;
    if (team.size() > 1 && team != everyone && ++sketches > kMaxSketches) continue;
    auto search = std::make_unique<Search>(problem, team);
    Candidate sketch = search->sketch(of_everyone() == choices.end() ? nullptr : &of_everyone()->candidate.owners);
    best = std::min(best, sketch.score);
    choices.push_back({std::move(search), std::move(sketch)});
  }

  const auto score = [](const TeamChoice& choice) { return choice.candidate.score; };
  std::ranges::sort(choices, {}, score);
  for (std::size_t i = 0; i < choices.size(); ++i) {
    Candidate& candidate = choices[i].candidate;
    const bool promising = i == 0 || (i == 1 && candidate.score < kRefinedWithin * best);
    if (!promising && choices.front().candidate.valid) continue;
    candidate.tries = choices.front().candidate.tries;  // they share one budget
    candidate = choices[i].search->refine(std::move(candidate));
  }

  TeamChoice& chosen = *std::ranges::min_element(choices, {}, score);
  chosen.rivals = list_rivals(problem, by_bound, choices, chosen);
  if (of_everyone() != choices.end()) chosen.of_all_ranks = of_everyone()->candidate;
  chosen.of_all_ranks.passes.clear();
  return std::move(chosen);
}

}  // namespace

TeamChoice choose_team(const Problem& problem) {
  const Group tree = build_resource_tree(*problem.network, problem.power, usable_ranks(problem));
  TeamChoice chosen;
  if (may_drop_ranks(problem) && !problem.options.team.empty()) chosen = choose_among(problem, {problem.options.team});
  if (!chosen.candidate.valid)
    chosen = choose_among(problem, may_drop_ranks(problem) ? teams_of(tree) : std::set<std::vector<int>>{tree.ranks});
  pool_trim();  // the tries have left gaps
  // It comes before the other purposes' passes take their memory.
  chosen.unmigrated = chosen.search->without_migration(chosen.candidate);
  return chosen;
}

double seconds_on_all_ranks(const Problem& problem, const TeamChoice& choice, double most_seconds) {
  const Search search(problem, usable_ranks(problem));
  if (!choice.of_all_ranks.owners.empty()) return search.reassess(choice.of_all_ranks).estimate.expected_seconds;
  return search.lower_bound() > most_seconds ? kUnlimited : search.sketch(nullptr).estimate.expected_seconds;
}

}  // namespace graft
