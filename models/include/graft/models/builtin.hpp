#pragma once

namespace graft {

/// Registers `gcn` and `sage`. A call is needed because a static library drops objects that register themselves.
void register_builtin_models();

}  // namespace graft
