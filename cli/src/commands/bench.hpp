#pragma once

#include <string>
#include <vector>

#include "comm/src/transport/transport.hpp"
#include "core/src/config/config.hpp"

namespace graft {

struct BenchOptions {
  double megabytes = 16;
  int repeats = 3;
  std::vector<std::string> ways{"graft", "planes", "mpi", "gloo"};
};

/// Collective: times and checks an all-reduce of host memory in each of the ways asked for. Rank 0 prints the times.
void time_all_reduce(Transport& transport, Config config, const BenchOptions& options);

}  // namespace graft
