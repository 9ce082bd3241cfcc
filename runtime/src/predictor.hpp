#pragma once

#include <graft/comm/transport.hpp>
#include <graft/core/config.hpp>

namespace graft {

/// Collective: runs the weights of model.init_from on every vertex, and has rank 0 write the results.
void predict(Transport& transport, const Config& config);

}  // namespace graft
