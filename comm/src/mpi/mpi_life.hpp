#pragma once

#include <string>

/// MPI's state in this process, for code that does not see mpi.h.
namespace graft {

bool has_mpi_started();
bool has_mpi_ended();

/// For a program that runs job after job and has no `main` of its own: starts MPI unless someone has, and ends it when
/// the process exits with status 0. With another status it does not wait for the other ranks, so the launcher ends
/// them.
void start_mpi_until_exit();

/// In MPI_COMM_WORLD, once MPI has started.
int world_rank();
int world_size();

/// The name and version of the library whose headers this was compiled with, as `mpi_version` starts; empty for one
/// that is not known.
std::string compiled_mpi_version();

}  // namespace graft
