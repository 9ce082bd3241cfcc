#pragma once

#include "partition/src/migration/migration.hpp"

namespace graft {

/// Decides how each edge into the targets of `step` is served. `levels` must be final above the step; it is raised for
/// every input row that the step uses. A lookup is planned after all other steps. Counts each rank's plainly local
/// edges in `loads`.
StepMigration plan_step(const Demand& demand, const Owners& owners, const Policy& policy, int step, Levels& levels,
                        std::vector<RankLoad>& loads);

}  // namespace graft
