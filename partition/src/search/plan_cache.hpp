#pragma once

#include "partition/src/search/planner.hpp"

namespace graft {

/// Which plan of an earlier job may take the place of a new one. All else in the request must be the same.
enum class CachedPlan : std::uint8_t {
  none,  // such a plan has no `owners`
  of_same_cluster,
  of_like_cluster,  // for a measured cluster, which never comes out quite the same
};

/// As `make_plan`. If plan.cache allows, it takes the order of the vertices and the plan from the user's cache folder,
/// or leaves them there. Entries are named by a hash of what they were made from. One that is missing, damaged or
/// cannot be written costs time and nothing else.
Plan make_or_recall_plan(PlanRequest request, CachedPlan acceptable);

}  // namespace graft
