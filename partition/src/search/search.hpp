#pragma once

#include <array>
#include <functional>
#include <vector>

#include "core/src/cluster/collective_plan.hpp"
#include "core/src/config/plan_options.hpp"
#include "core/src/util/phase_progress.hpp"
#include "partition/src/cost/cost_model.hpp"
#include "partition/src/mapping/mapper.hpp"
#include "partition/src/migration/memory_model.hpp"
#include "partition/src/migration/migration.hpp"

namespace graft {

/// What the searches over all sets of ranks have in common.
struct Problem {
  const Cluster* cluster = nullptr;
  const Network* network = nullptr;
  PlanOptions options;
  std::vector<double> power;  // by rank; it sums to 1
  const Mapper* mapper = nullptr;
  PhaseProgress* progress = nullptr;  // counts the passes that are planned
  const Demand* main = nullptr;       // the pass whose time counts
  double least_seconds = 0;           // that all ranks together compute for in it
  /// Passes that the same processes run. If given, every try also plans them, with the same choices, for their memory.
  std::vector<const Demand*> companions;
  Owners fixed_owners;  // empty if the search chooses them

  IslandReach island_reach = IslandReach::any;
  Toggle offload = Toggle::off;

  bool chooses_owners() const { return options.mapping == Mapping::tree && fixed_owners.empty(); }
};

/// The choices that make a plan for one purpose, and what the cost model says of them.
struct Candidate {
  enum Grouping : std::uint8_t { kByLevel, kByBinaryTree, kByRank };

  Owners owners;
  Grouping grouping = kByLevel;
  bool detours = true;
  bool partial_sums = true;
  bool splits_edge_steps = true;
  std::vector<double> eagerness;
  std::vector<double> prices;

  std::vector<PlannedPass> passes;  // the one that was assessed, then its companions
  CostEstimate estimate;
  std::vector<MemoryUse> memory;  // by rank
  double missing_bytes = 0;       // over all ranks
  bool valid = false;             // it fits in memory, and every rank has its least share
  double score = kUnlimited;
  std::int64_t tries = 0;  // that the search has spent so far
};

/// Looks for a good plan on one set of ranks. It changes one choice at a time and keeps what the cost model prefers.
class Search {
 public:
  Search(const Problem& problem, std::vector<int> ranks);

  /// What a pass on these ranks takes however few rows it has: mostly the sum of the gradients.
  double seconds_without_rows() const;
  /// A time that no plan on these ranks can beat.
  double lower_bound() const;

  /// A first plan for the main pass, with few tries. If these ranks are most of those of `larger`, it starts from that
  /// ownership, which saves cutting the graph again.
  Candidate sketch(const Owners* larger) const;
  Candidate refine(Candidate best) const;

  /// Keeps the ownership of `main`, and chooses the migration for another purpose.
  Candidate adapt(const Candidate& main, const Demand& demand) const;

  /// The main pass with the choices of `candidate`.
  Candidate reassess(Candidate candidate) const;
  /// Sets the memory and the estimate of a candidate from its passes.
  void appraise(Candidate& candidate) const;

  /// The main pass with the ownership of `chosen`, and every row sent straight to its readers.
  CostEstimate without_migration(const Candidate& chosen) const;

  const std::vector<int>& ranks() const { return ranks_; }
  const CollectivePlan& collectives() const { return collectives_; }

 private:
  Candidate sketch_from(Owners owners) const;
  PlannedPass plan_pass(const Candidate& candidate, const Demand& demand) const;
  bool may_try(const Candidate& best) const;
  double mean_by_power(const std::function<double(int)>& of_rank) const;
  /// Whether tries are dear, and the ranks wait so little that only less work could shorten an epoch.
  bool is_balanced_enough(const Candidate& best) const;
  /// Tries fewer and more replicas in all steps at once.
  bool gains_from_other_eagerness(Candidate& best, double factor) const;
  void assess(Candidate& candidate, const Demand& demand) const;
  /// Assesses `candidate`, and makes it the new `best` if it is better.
  bool offer(Candidate& candidate, Candidate& best, const Demand& demand) const;
  void tune_eagerness(Candidate& best, const Demand& demand, double factor) const;
  void tune_routing(Candidate& best, const Demand& demand) const;
  /// Tries ownerships whose cuts have smaller vertex covers.
  void shrink_covers(Candidate& best) const;
  void level(Candidate& best, int rounds) const;
  void correct_shares(Candidate& candidate, double gain) const;
  double least_share(int rank) const;
  bool maps_freely() const { return problem_->chooses_owners() && ranks_.size() > 1; }

  const Problem* problem_;
  std::vector<int> ranks_;
  std::array<Group, 3> groups_;  // by Grouping
  Routes direct_;
  Routes detoured_;
  CollectivePlan collectives_;
};

/// About how often a search plans the main pass.
double usual_passes(const Problem& problem);

/// Scales `shares` to a sum of 1.
void normalize(std::vector<double>& shares);

/// The rates of all ranks together.
RankSpec combined_rates(const Cluster& cluster);

/// Each rank's part of all the work in a estimate.
std::vector<double> work_shares(const Cluster& cluster, const CostEstimate& estimate);

}  // namespace graft
