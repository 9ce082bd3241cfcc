#include "partition/src/search/search.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/src/cluster/host.hpp"
#include "partition/src/cost/packing_choice.hpp"
#include "partition/src/migration/migrate.hpp"

namespace graft {
namespace {

/// With drop_ranks off, a rank does at least this much of its share by power. The margin is for noise in that power.
constexpr double kLeastPartOfShare = 0.55;
/// Scores within this ratio are equal, and the plan at hand stays.
constexpr double kLeastGain = 0.998;
/// How much a score grows for missing memory, or a missed least share, as a part of what is there.
constexpr double kPenalty = 100;
/// The factor by which eagerness changes at first.
constexpr double kBoldFactor = 2.5;

/// Each try goes over all edges, so a search on a large graph gets fewer, down to a least number.
constexpr std::int64_t kEdgesPerSearch = 20'000'000;
constexpr std::int64_t kLeastTries = 10;
/// A graph with that least number ends its search early if its ranks compute for this much of an epoch.
constexpr double kBusyEnough = 0.97;
/// Among hundreds of ranks nearly every edge crosses several cuts, so a try is far dearer, and that number falls too.
constexpr std::int64_t kRanksPerSearch = 3072;
constexpr std::int64_t kTriesForAnotherPurpose = 30;
/// Up to so many edges times ranks, a second cut takes a few hundredths of a second.
constexpr std::int64_t kMostEdgesCutTwice = 500'000;
/// With more ranks, the other groupings have too many cuts or too many levels, and are not tried.
constexpr std::size_t kMostRanksRegrouped = 128;

std::int64_t budget_of_tries(const Problem& problem) {
  const std::int64_t least = std::clamp<std::int64_t>(kRanksPerSearch / problem.cluster->size(), 3, kLeastTries);
  return std::max(least, kEdgesPerSearch / (1 + problem.main->graph->entries()));
}

int count_groups(const Group& group) {
  int count = 1;
  for (const Group& child : group.children) count += count_groups(child);
  return count;
}

std::array<Group, 3> groupings(const Group& tree) { return {merge_levels(tree), tree, flatten(tree)}; }

/// A library sums float32, so under int8 there are no islands whose own links the gradients would bind.
CollectivePlan plan_gradient_sums(const Problem& problem, std::span<const int> ranks, double power) {
  const Workload& workload = *problem.main->workload;
  const auto plan = [&](IslandReach reach) {
    return plan_collectives(*problem.cluster, *problem.network, ranks, workload.gradient_bytes(), reach);
  };
  const auto is_bound = [&](const std::vector<int>& island) {
    return island.size() > 1 && workload.gradient_bytes() / problem.network->bandwidth(island[0], island[1]) >
                                    kBindingLoad * problem.least_seconds / power;
  };
  CollectivePlan usual = plan(problem.island_reach);
  if (workload.compression != Compression::int8 || problem.cluster->fabric ||
      std::ranges::none_of(usual.islands, is_bound))
    return usual;
  return plan(IslandReach::rank);
}

/// The steps that exchange, from the last to the first, in bands that are tuned together. Every try plans all steps, so
/// a try for each would make planning quadratic in depth. The last and the first have other widths, and stay alone.
std::vector<std::vector<int>> bands_of(const Workload& workload) {
  constexpr int kMostInnerBands = 2;
  std::vector<int> steps;
  for (int step = workload.depth() - 1; step >= 0; --step) {
    if (!workload.steps[step].precomputed) steps.push_back(step);
  }

  const int inner = count_of(steps) - 2;
  const int inner_bands = std::min(inner, kMostInnerBands);
  std::vector<std::vector<int>> bands;
  for (int i = 0; i < count_of(steps); ++i) {
    const bool is_end = i == 0 || i == inner + 1;
    if (is_end || (i - 1) * inner_bands % inner < inner_bands) bands.emplace_back();
    bands.back().push_back(steps[i]);
  }
  return bands;
}

}  // namespace

double usual_passes(const Problem& problem) {
  constexpr std::int64_t kMostInPractice = 40;
  return static_cast<double>(1 + std::min(kMostInPractice, budget_of_tries(problem)));
}

void normalize(std::vector<double>& shares) {
  const double sum = std::reduce(shares.begin(), shares.end());
  for (double& share : shares) share /= sum;
}

RankSpec combined_rates(const Cluster& cluster) {
  RankSpec all;
  for (const RankSpec& rank : cluster.ranks) {
    all.dense_flops += rank.dense_flops;
    all.aggregate_bytes += rank.aggregate_bytes;
  }
  return all;
}

std::vector<double> work_shares(const Cluster& cluster, const CostEstimate& estimate) {
  const RankSpec rates = combined_rates(cluster);
  std::vector<double> shares;
  shares.reserve(estimate.work.size());
  for (const Work& work : estimate.work) shares.push_back(work.seconds_on(rates) + std::numeric_limits<double>::min());
  normalize(shares);
  return shares;
}

Search::Search(const Problem& problem, std::vector<int> ranks)
    : problem_(&problem),
      ranks_(std::move(ranks)),
      groups_(groupings(build_resource_tree(*problem.network, problem.power, ranks_))),
      direct_(*problem.cluster, *problem.network, {}),
      detoured_(*problem.cluster, *problem.network, problem.options.relay ? ranks_ : std::vector<int>()),
      collectives_(plan_gradient_sums(problem, ranks_, groups_.front().power)) {}

double Search::seconds_without_rows() const {
  const Workload& workload = *problem_->main->workload;
  const std::vector no_rows(workload.depth(), StepLoad{std::vector<RankLoad>(problem_->cluster->size())});
  return estimate_cost(*problem_->cluster, *problem_->network, workload, no_rows, collectives_).seconds;
}

double Search::lower_bound() const {
  const Demand& demand = *problem_->main;
  const double reducing = seconds_without_rows();
  const double computing = problem_->least_seconds / groups_.front().power;
  // The first step's gradients come last, and nothing is left to hide them behind.
  const double last_share =
      demand.workload->steps.front().gradient_bytes / std::max(1.0, demand.workload->gradient_bytes());
  return std::max(reducing, computing + (last_share * reducing));
}

PlannedPass Search::plan_pass(const Candidate& candidate, const Demand& demand) const {
  Policy policy{.groups = &groups_[candidate.grouping],
                .routes = candidate.detours ? &detoured_ : &direct_,
                .partial_sums = candidate.partial_sums,
                .splits_edge_steps = candidate.splits_edge_steps,
                .eagerness = candidate.eagerness,
                .prices = candidate.prices};
  policy.eagerness.resize(demand.workload->depth(), candidate.eagerness.back());
  PlannedPass pass{&demand, std::make_shared<Migration>(migrate(demand, candidate.owners, policy))};
  problem_->progress->advance();
  return pass;
}

bool Search::may_try(const Candidate& best) const {
  const std::int64_t budget = budget_of_tries(*problem_);
  return best.missing_bytes > 0 || best.tries < (best.valid || budget < kLeastTries ? 1 : 2) * budget;
}

double Search::mean_by_power(const std::function<double(int)>& of_rank) const {
  double mean = 0;
  for (const int rank : ranks_) mean += of_rank(rank) * problem_->power[rank] / groups_.front().power;
  return mean;
}

bool Search::is_balanced_enough(const Candidate& best) const {
  if (!best.valid || problem_->main->graph->entries() < kEdgesPerSearch / kLeastTries) return false;
  const double computing = mean_by_power([&](int rank) { return best.estimate.compute_seconds[rank]; });
  return computing > kBusyEnough * best.estimate.seconds;
}

bool Search::gains_from_other_eagerness(Candidate& best, double factor) const {
  if (!problem_->options.replicate || ranks_.size() == 1) return false;
  return std::ranges::any_of(std::array{1 / factor, factor}, [&](double change) {
    Candidate candidate = best;
    for (double& eagerness : candidate.eagerness) eagerness *= change;
    return offer(candidate, best, *problem_->main);
  });
}

double Search::least_share(int rank) const {
  return problem_->options.drop_ranks ? 0 : kLeastPartOfShare * problem_->power[rank];
}

void Search::appraise(Candidate& candidate) const {
  const Cluster& cluster = *problem_->cluster;
  candidate.memory.assign(cluster.size(), {.peak_bytes = kProcessBytes});
  candidate.missing_bytes = 0;
  std::vector<double> offload_seconds(cluster.size());
  for (const int rank : ranks_) {
    const MemoryUse& use = candidate.memory[rank] =
        memory_use(candidate.passes, rank, cluster.ranks[rank], problem_->offload);
    candidate.missing_bytes += std::max(0.0, use.peak_bytes - cluster.ranks[rank].memory_bytes);
    offload_seconds[rank] = use.seconds;
  }
  const PlannedPass& pass = candidate.passes.front();
  candidate.estimate = estimate_cost(cluster, *problem_->network, *pass.demand->workload,
                                     pass.migration->loads_of_pass(), collectives_, offload_seconds);
}

void Search::assess(Candidate& candidate, const Demand& demand) const {
  const Cluster& cluster = *problem_->cluster;
  candidate.passes.clear();  // they are large
  candidate.passes.push_back(plan_pass(candidate, demand));
  if (&demand == problem_->main) {
    for (const Demand* companion : problem_->companions) candidate.passes.push_back(plan_pass(candidate, *companion));
  }

  appraise(candidate);
  const std::vector<double> shares = work_shares(cluster, candidate.estimate);
  double violation = 0;
  for (const int rank : ranks_) {
    const double missing = candidate.memory[rank].peak_bytes - cluster.ranks[rank].memory_bytes;
    if (missing > 0) violation += 1 + (kPenalty * missing / cluster.ranks[rank].memory_bytes);
    if (&demand == problem_->main && maps_freely()) {
      violation += std::max(0.0, (0.95 * least_share(rank)) - shares[rank]) / problem_->power[rank];
    }
  }
  candidate.valid = violation == 0;
  candidate.score = candidate.estimate.seconds * (1 + (kPenalty * violation));
}

bool Search::offer(Candidate& candidate, Candidate& best, const Demand& demand) const {
  if (!may_try(best)) return false;
  assess(candidate, demand);
  candidate.tries = ++best.tries;
  if (candidate.score >= kLeastGain * best.score) return false;
  best = candidate;
  return true;
}

void Search::tune_eagerness(Candidate& best, const Demand& demand, double factor) const {
  constexpr int kMaxMoves = 3;
  if (!problem_->options.replicate || ranks_.size() == 1) return;
  for (const std::vector<int>& band : bands_of(*demand.workload)) {
    const int step = band.front();
    const auto try_value = [&](double eagerness) {
      Candidate candidate = best;
      for (const int member : band) candidate.eagerness[member] = eagerness;
      return offer(candidate, best, demand);
    };
    if (best.missing_bytes > 0 && best.eagerness[step] > 0 && try_value(0)) continue;
    if (best.eagerness[step] == 0 && !try_value(1 / factor)) continue;
    for (const double change : {factor, 1 / factor}) {
      int moves = 0;
      while (moves < kMaxMoves && try_value(best.eagerness[step] * change)) ++moves;
      if (moves > 0) break;
    }
  }
}

void Search::tune_routing(Candidate& best, const Demand& demand) const {
  const auto try_change = [&](const auto& change) {
    Candidate candidate = best;
    change(candidate);
    offer(candidate, best, demand);
  };
  // The rounds of a step's partial results can cost more latency than their bytes save.
  const auto has_rounds = [](const StepWork& step) { return step.takes_sums && !step.linear; };
  if (ranks_.size() > 1 && best.partial_sums && std::ranges::any_of(demand.workload->steps, has_rounds))
    try_change([](Candidate& candidate) { candidate.splits_edge_steps = false; });

  if (ranks_.size() < 3 || !problem_->options.relay) return;
  for (const auto grouping : {Candidate::kByBinaryTree, Candidate::kByRank}) {
    if (ranks_.size() > kMostRanksRegrouped) continue;
    if (count_groups(groups_[grouping]) == count_groups(groups_[best.grouping])) continue;
    try_change([&](Candidate& candidate) { candidate.grouping = grouping; });
  }
  if (detoured_.has_detours()) try_change([](Candidate& candidate) { candidate.detours = !candidate.detours; });
}

/// Shifts ownership from the ranks that take longest, or lack memory, to the others.
void Search::correct_shares(Candidate& candidate, double gain) const {
  constexpr double kMaxChange = 1.6;
  const Cluster& cluster = *problem_->cluster;
  const CostEstimate& estimate = candidate.estimate;
  const auto busy = [&](int rank) { return estimate.compute_seconds[rank] + (estimate.link_seconds[rank] / 2); };
  const double fixed = fixed_bytes(*problem_->main->workload);
  const double mean = mean_by_power(busy);

  std::vector<double> shares = problem_->mapper->shares_of(candidate.owners, cluster.size());
  std::vector<double> least(shares.size());
  std::vector<double> most(shares.size());
  const std::vector<double> work = work_shares(cluster, estimate);
  for (const int rank : ranks_) {
    shares[rank] = std::max(shares[rank], problem_->power[rank] / kPenalty);
    const double room =
        0.95 * (cluster.ranks[rank].memory_bytes - fixed) / std::max(1.0, candidate.memory[rank].peak_bytes - fixed);
    most[rank] = shares[rank] * std::max(room, 1 / kPenalty);
    least[rank] = least_share(rank) * std::clamp(shares[rank] / work[rank], 1.0, kMaxChange);
    const double change = std::clamp(std::pow(mean / busy(rank), gain), 1 / kMaxChange, kMaxChange);
    shares[rank] *= change;
    // A rank that cannot shed vertices sheds replicas.
    if (shares[rank] < least[rank] || shares[rank] > most[rank])
      candidate.prices[rank] /= std::min({change, room, 1.0});
  }

  for (int round = 0; round < 16; ++round) {
    for (const int rank : ranks_) shares[rank] = std::min(std::max(shares[rank], least[rank]), most[rank]);
    normalize(shares);
  }
  problem_->mapper->rebalance(candidate.owners, shares, detoured_);
}

void Search::level(Candidate& best, int rounds) const {
  if (!maps_freely()) return;
  Candidate current = best;
  // Replicas make a rank's time follow its share only weakly, so the first steps are bold.
  double gain = 1.5;
  for (int round = 0, misses = 0; may_try(best) && (best.valid ? round < rounds && misses < 2 : round < 4 * rounds);
       ++round) {
    correct_shares(current, gain);
    if (offer(current, best, *problem_->main)) continue;
    gain = std::max(gain / 2, 0.3);
    ++misses;
  }
}

void Search::shrink_covers(Candidate& best) const {
  if (!maps_freely() || !best.partial_sums || is_balanced_enough(best)) return;
  for (const double leeway : {0.3, 1.0}) {
    if (!may_try(best)) return;
    Candidate candidate = best;
    problem_->mapper->shrink_covers(candidate.owners, groups_[Candidate::kByBinaryTree], problem_->cluster->size(),
                                    leeway);
    if (!offer(candidate, best, *problem_->main)) return;
  }
}

Candidate Search::sketch_from(Owners owners) const {
  const PlanOptions& options = problem_->options;
  const Demand& demand = *problem_->main;
  Candidate best{.owners = std::move(owners),
                 .grouping = options.relay ? Candidate::kByLevel : Candidate::kByRank,
                 .partial_sums = options.partial_sums,
                 .eagerness = std::vector<double>(demand.workload->depth(), options.replicate ? 1 : 0),
                 .prices = std::vector<double>(problem_->power.size(), 1 / groups_.front().power)};
  assess(best, demand);
  level(best, 1);
  shrink_covers(best);
  return best;
}

Candidate Search::sketch(const Owners* larger) const {
  if (!problem_->fixed_owners.empty()) return sketch_from(problem_->fixed_owners);
  const PlanOptions& options = problem_->options;
  std::vector<double> shares(problem_->power.size());
  for (const int rank : ranks_) shares[rank] = options.mapping == Mapping::equal ? 1 : problem_->power[rank];
  normalize(shares);

  constexpr double kMostOfThePower = 0.7;
  if (larger != nullptr && groups_.front().power > kMostOfThePower) {
    Owners owners = *larger;
    problem_->mapper->rebalance(owners, shares, detoured_);
    return sketch_from(std::move(owners));
  }

  const bool is_by_tree = options.mapping == Mapping::tree;
  const auto cut_for = [&](CutGoal goal) {
    const Group& groups = groups_[is_by_tree ? Candidate::kByBinaryTree : Candidate::kByRank];
    return sketch_from(problem_->mapper->map(groups, shares, goal));
  };
  if (!is_by_tree || !options.partial_sums) return cut_for(CutGoal::edges);
  Candidate by_cover = cut_for(CutGoal::cover);
  // The cut for the cover ignores the edges' directions and the rows' prices, so it does not always win.
  if (ranks_.size() == 1 || problem_->main->graph->entries() * std::ssize(ranks_) > kMostEdgesCutTwice) return by_cover;
  Candidate by_edges = cut_for(CutGoal::edges);
  return std::move(by_edges.score < by_cover.score ? by_edges : by_cover);
}

Candidate Search::refine(Candidate best) const {
  const Demand& demand = *problem_->main;
  if (is_balanced_enough(best) && !gains_from_other_eagerness(best, kBoldFactor)) return best;
  tune_routing(best, demand);
  tune_eagerness(best, demand, kBoldFactor);
  level(best, 3);
  shrink_covers(best);
  tune_eagerness(best, demand, 1.5);
  level(best, 3);
  return best;
}

Candidate Search::reassess(Candidate candidate) const {
  assess(candidate, *problem_->main);
  return candidate;
}

CostEstimate Search::without_migration(const Candidate& chosen) const {
  if (ranks_.size() == 1) return chosen.estimate;
  const Demand& demand = *problem_->main;
  const Candidate plain{.owners = chosen.owners,
                        .grouping = Candidate::kByRank,
                        .detours = false,
                        .partial_sums = false,
                        .eagerness = {0},
                        .prices = chosen.prices};
  return estimate_cost(*problem_->cluster, *problem_->network, *demand.workload,
                       plan_pass(plain, demand).migration->loads_of_pass(), collectives_);
}

Candidate Search::adapt(const Candidate& main, const Demand& demand) const {
  Candidate best = main;
  best.eagerness.resize(demand.workload->depth(), main.eagerness.back());
  best.tries = 0;
  assess(best, demand);
  // A pass without gradients has about the same ratio of work to traffic, so on a large graph the choices stay.
  if (best.missing_bytes > 0 || demand.graph->entries() < kEdgesPerSearch / kTriesForAnotherPurpose)
    tune_eagerness(best, demand, kBoldFactor);
  return best;
}

}  // namespace graft
