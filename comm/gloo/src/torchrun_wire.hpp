#pragma once

#include <memory>

#include "comm/src/transport/torchrun.hpp"
#include "comm/src/transport/wire.hpp"

namespace graft {

/// Collective: the ranks find each other through torch's store, and talk through Gloo. A process may do so again and
/// again, also beside process groups of its own.
std::unique_ptr<Wire> connect_through_store(const Torchrun& launch);

}  // namespace graft
