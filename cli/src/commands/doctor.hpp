#pragma once

#include <span>
#include <string>

#include "comm/src/planes/nics.hpp"
#include "comm/src/transport/transport.hpp"

namespace graft {

/// Collective: checks each rank's build, device, cores, memory and reach to every peer. Rank 0 prints what to change.
/// A fault that would stop a job is an AgreedError.
void examine(Transport& transport, bool has_firewall);

/// What to say after the name of a host with these NICs, if a launcher's ports would be open to strangers; else
/// nothing.
std::string exposure_of(std::span<const Nic> nics);

/// Graft's version on the first line, and the libraries in use on the others.
std::string version_text();

}  // namespace graft
