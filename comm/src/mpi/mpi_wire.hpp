#pragma once

#include <memory>
#include <span>
#include <string>

#include "comm/src/transport/transport.hpp"

namespace graft {

/// Collective. If MPI is running, the transport works on a communicator of its own and leaves MPI running. If not, it
/// starts MPI and ends it, which a process can do only once. Without mpirun the job has one rank.
std::unique_ptr<Transport> connect_mpi(double timeout_seconds = kDefaultTimeoutSeconds);

/// MPI's own blocking all-reduce over all ranks of such a transport, to compare with.
void flat_mpi_all_reduce(Transport& transport, std::span<float> values);

std::string mpi_version();

}  // namespace graft
