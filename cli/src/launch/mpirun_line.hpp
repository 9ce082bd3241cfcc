#pragma once

#include "cli/src/launch/child.hpp"

namespace graft {

struct MpirunSettings {
  Words mpirun;  // the program by its whole path, and the user's own options
  int major_version = 5;
  Words ssh;
  Words hosts;                         // one for each rank
  Words networks;                      // none on one host
  Words nics;                          // on those, of any host
  bool leaves_transport_open = false;  // for MPI to choose, as it should with RDMA
};

/// Finds the first word on PATH, and checks that it belongs to the Open MPI that this program uses.
MpirunSettings find_mpirun(Words command);

/// The command that runs `program` on those hosts. An option that the user has given is not given again.
Words mpirun_line(const MpirunSettings& settings, const Words& program);

}  // namespace graft
