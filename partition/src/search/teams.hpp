#pragma once

#include <memory>
#include <vector>

#include "partition/src/plan/plan.hpp"
#include "partition/src/search/search.hpp"

namespace graft {

/// The ranks that get work, and the best plan that was found for them.
struct TeamChoice {
  std::unique_ptr<Search> search;
  Candidate candidate;
  CostEstimate unmigrated;
  std::vector<RivalSummary> rivals;
  /// The choices of the plan on all ranks, without its passes. It has no owners if that team was not worth a try.
  Candidate of_all_ranks;
};

/// Sketches a plan for each team that may win, and refines the best.
TeamChoice choose_team(const Problem& problem);

/// The epoch of all ranks under the problem's workload as it is now, from the choices that were made for another.
/// It may be unlimited where it must be above `most_seconds`.
double seconds_on_all_ranks(const Problem& problem, const TeamChoice& choice, double most_seconds);

}  // namespace graft
