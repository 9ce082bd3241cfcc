#pragma once

#include <memory>
#include <stop_token>
#include <vector>

#include "comm/src/transport/transport.hpp"

namespace graft {

/// A Rendezvous of `ranks`, through notices of a topic that is theirs alone. `get` waits for `seconds` at most, or
/// until `stop`.
std::shared_ptr<Rendezvous> meet(Transport& transport, const std::string& topic, std::vector<int> ranks, double seconds,
                                 std::stop_token stop = {});

}  // namespace graft
