#pragma once

#include "cli/src/launch/child.hpp"

namespace graft {

struct LaunchOptions {
  Words hosts;  // one for each rank
  Words networks;
  Words ssh{"ssh"};
  Words mpirun{"mpirun"};
  bool has_firewall = false;
  bool restarts = false;
  bool only_shows = false;
  Words arguments;  // of this program
};

/// Checks the hosts, and runs this program on them under mpirun. Returns the exit status.
int launch_command(const LaunchOptions& options);

}  // namespace graft
