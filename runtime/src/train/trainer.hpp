#pragma once

#include "comm/src/transport/transport.hpp"
#include "core/src/config/config.hpp"
#include "runtime/src/train/customization.hpp"

namespace graft {

/// Collective: sets the job up, trains, and has rank 0 write the results. Returns the exit status, which is 0 unless
/// SIGTERM or SIGINT has stopped the run. A given model ends with the last weights on every rank.
int train(Transport& transport, const Config& config, const Customization& custom = {});

}  // namespace graft
