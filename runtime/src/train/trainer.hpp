#pragma once

#include "comm/src/transport/transport.hpp"
#include "core/src/config/config.hpp"

namespace graft {

/// Collective: sets the job up, trains, and has rank 0 write the results. Returns the exit status, which is 0 unless
/// SIGTERM or SIGINT has stopped the run.
int train(Transport& transport, const Config& config);

}  // namespace graft
