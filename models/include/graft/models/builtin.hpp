#pragma once

namespace graft {

/// Registers the values of `model.type` that the manual lists, except where the name is taken.
/// A call is needed because a static library drops objects that register themselves.
void register_builtin_models();

}  // namespace graft
