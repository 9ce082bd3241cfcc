#pragma once

#include <string>

#include "comm/src/transport/transport.hpp"

namespace graft {

/// Collective: checks each rank's build, device, cores, memory and reach to every peer. Rank 0 prints what to change.
/// A fault that would stop a job is an AgreedError.
void examine(Transport& transport);

/// Graft's version on the first line, and the libraries in use on the others.
std::string version_text();

}  // namespace graft
