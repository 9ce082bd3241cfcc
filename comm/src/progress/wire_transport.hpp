#pragma once

#include <functional>
#include <memory>

#include "comm/src/transport/wire.hpp"

namespace graft {

/// Collective: a transport over any wire, with the progress thread, notices and failure detection. `connect` runs on
/// that thread, since some libraries, such as UCX, refuse calls from another than the one that started them.
std::unique_ptr<Transport> make_wire_transport(const std::function<std::unique_ptr<Wire>()>& connect,
                                               double timeout_seconds);

/// The wire under such a transport, for use on its progress thread.
Wire& wire_of(Transport& transport);

}  // namespace graft
