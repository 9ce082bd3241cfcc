#pragma once

namespace graft {

/// Makes LibTorch's Gloo the island library "gloo", the library that network planes run on, and what connects the ranks
/// under torchrun. Call it before any rank connects; the `graft` program and `run_session` do.
void register_gloo();

}  // namespace graft
