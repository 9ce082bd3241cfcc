#pragma once

/// What the environment says about how this process was started, before MPI can be asked.
namespace graft {

/// Those of Open MPI's framework `btl` that use a network, besides TCP.
inline constexpr const char* kNetworkComponents = "ofi,uct,usnic,openib,portals4,ugni";

/// Whether mpirun, srun or their like has started this process as a rank of a job. If it has only started a torchrun,
/// that does not count.
bool has_launcher();

/// If all ranks are on this host, keeps Open MPI to shared memory and NCCL to loopback, since they would otherwise
/// listen on the host's networks. Components that the user has asked for by name stay. It changes the environment, and
/// must come before the start of MPI.
void keep_local_job_off_networks();

}  // namespace graft
