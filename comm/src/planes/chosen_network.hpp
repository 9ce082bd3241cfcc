#pragma once

#include <string>
#include <vector>

#include <graft/comm/island.hpp>

/// Keeps Gloo and NCCL to the network that the job was started on. Left alone, each would pick one of its own.
namespace graft {

/// Collective: every member's value, by member.
std::vector<std::string> exchange(Rendezvous& members, const std::string& key, const std::string& value);

/// Collective: where this member is to listen. On one host that is loopback. Between hosts it is the first that this
/// host has of the networks that mpirun was given, or else of the NICs in GLOO_SOCKET_IFNAME. Without either, it is the
/// address that leads to torchrun's store, or that of the host's name. Throws InputError if it lacks all that are
/// named.
std::string choose_address(Rendezvous& members);

/// Sets NCCL_SOCKET_IFNAME to the NIC with this address, unless the user has set it.
void keep_nccl_to(const std::string& address);
/// If mpirun was given networks, sets NCCL_SOCKET_IFNAME to this host's NICs on them.
void keep_nccl_to_networks_of_mpi();

}  // namespace graft
