#pragma once

#include "partition/src/plan/plan.hpp"
#include "partition/src/search/search.hpp"

namespace graft {

/// What a person, and the other ranks, get to know of the chosen plan.
PlanSummary summarize(const Problem& problem, const Search& search, const Candidate& chosen,
                      const CostEstimate& unmigrated);

}  // namespace graft
