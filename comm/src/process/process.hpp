#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <string>

#include "comm/src/transport/torchrun.hpp"
#include "comm/src/transport/wire.hpp"

/// From a process's work to its one message and its exit status.
namespace graft {

/// Words an error for a person.
using Explain = std::function<std::string(const std::exception&)>;

/// The one call by which a program's `main` hands Graft the process; see `owns_process`. It does nothing in a program
/// that has started MPI itself. The two functions below make it first.
void take_over_process();

using WireForTorchrun = std::function<std::unique_ptr<Wire>(const Torchrun&)>;
/// It needs LibTorch, which this module does without.
void register_wire_for_torchrun(WireForTorchrun connect);

/// Collective: the ranks of this process's job. A process that no launcher has started is alone, and starts no MPI,
/// which would listen on the host's networks and leave it unable to start an mpirun of its own.
std::shared_ptr<Transport> connect_ranks(double timeout_seconds = kDefaultTimeoutSeconds);
/// A job of this process alone, even if it is a rank of another.
std::shared_ptr<Transport> connect_alone();

/// Throws AgreedError for ranks that were started in a way that Graft cannot take.
void check_launch(const Transport& transport);

/// Runs work that needs no other rank.
int run_reported(const std::function<void()>& work, const Explain& explain = &std::exception::what);

/// Connects the ranks, and runs `work` on every rank. An AgreedError is reported once, and the ranks leave in order.
/// Any other error ends the job at once, because the other ranks may be waiting for this one.
int run_job(double timeout_seconds, const std::function<void(Transport&)>& work,
            const Explain& explain = &std::exception::what);

}  // namespace graft
