#pragma once

#include "comm/src/transport/transport.hpp"
#include "core/src/config/config.hpp"

namespace graft {

/// Collective: runs the weights of model.init_from on every vertex, and has rank 0 write the results.
void predict(Transport& transport, const Config& config);

}  // namespace graft
