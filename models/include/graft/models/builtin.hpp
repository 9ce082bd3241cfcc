#pragma once

namespace graft {

/// Registers `gcn`, `sage`, `gat` and `gin`, except where the name is taken.
/// A call is needed because a static library drops objects that register themselves.
void register_builtin_models();

}  // namespace graft
