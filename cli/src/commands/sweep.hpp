#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "runtime/src/train/trainer.hpp"

namespace graft {

/// The overrides, with each that gives a list to a key of one value made a key of the sweep.
std::vector<std::string> with_lists_swept(std::vector<std::string> overrides, std::span<const std::string> model_types);

/// Collective: trains each combination of the values under the key `sweep` that `output` has no finished run of, and
/// has rank 0 write and print the tables. It stops where a run does. `customize` is called before each run.
RunOutcome sweep(Transport& transport, const Config& config,
                 const std::function<Customization(const Config&)>& customize = {});

}  // namespace graft
