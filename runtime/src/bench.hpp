#pragma once

#include <graft/comm/transport.hpp>
#include <graft/core/config.hpp>
#include <graft/runtime/commands.hpp>

namespace graft {

/// Collective: times and checks an all-reduce of host memory in each of the ways asked for. Rank 0 prints the times.
void time_all_reduce(Transport& transport, Config config, const BenchOptions& options);

}  // namespace graft
