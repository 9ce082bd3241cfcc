#pragma once

#include <cstdint>

/// What the environment says about how this process was started, before MPI can be asked.
namespace graft {

/// The value of a launcher's variable, such as SLURM_PROCID; 0 if it is not set.
std::int64_t number_in(const char* variable);

/// Whether mpirun, srun or their like has started this process as a rank of a job.
bool has_launcher();

/// If all ranks are on this host, keeps Open MPI to shared memory and NCCL to loopback, since they would otherwise
/// listen on the host's networks. Components that the user has asked for by name stay. It changes the environment, and
/// must come before the start of MPI.
void keep_local_job_off_networks();

}  // namespace graft
