#pragma once

#include <vector>

#include "partition/src/cost/cost_model.hpp"

namespace graft {

/// The parts of the `planned` loads that one batch marks, on average.
std::vector<StepLoad> loads_of_batch(const Workload& workload, std::vector<StepLoad> planned);

}  // namespace graft
