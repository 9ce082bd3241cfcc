#pragma once

#include <functional>

#include <graft/comm/transport.hpp>
#include <graft/core/config.hpp>
#include <graft/runtime/commands.hpp>

namespace graft {

/// Starts MPI, runs `work` on every rank, reports any error, and returns the exit status.
int run_on_ranks(const std::function<void(Transport&)>& work);

/// Collective. Only rank 0 needs the file.
Config share_config(Transport& transport, const JobArguments& arguments);

/// Without LibTorch's stack trace.
std::string message_of(const std::exception& error);

}  // namespace graft
