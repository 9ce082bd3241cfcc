#pragma once

#include <graft/comm/transport.hpp>
#include <graft/core/config.hpp>

namespace graft {

/// From now on, SIGUSR1 makes `train` save and stop after its epoch.
void listen_for_stop();

/// Collective: sets the job up, trains, and has rank 0 write the results.
void train(Transport& transport, const Config& config);

}  // namespace graft
