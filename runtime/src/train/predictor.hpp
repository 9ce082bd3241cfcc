#pragma once

#include "comm/src/transport/transport.hpp"
#include "core/src/config/config.hpp"
#include "runtime/src/model/registry.hpp"

namespace graft {

/// Collective: runs the weights of model.init_from, or else the given model's own, on every vertex, and has rank 0
/// write the results.
void predict(Transport& transport, const Config& config, const GivenModel& given = {});

}  // namespace graft
