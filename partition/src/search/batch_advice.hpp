#pragma once

#include "partition/src/plan/plan.hpp"
#include "partition/src/search/teams.hpp"

namespace graft {

/// Batches for a job on the whole graph that they would make much quicker, or let fit in memory; or larger ones for a
/// job whose links cannot keep up with its updates. `main` is the problem's, and is left as it was.
BatchAdvice advise_batches(const Problem& problem, Workload& main, const TeamChoice& choice);

}  // namespace graft
