#pragma once

namespace graft {

/// Whether Graft may choose the process's logger, allocator, signal handlers and helper processes, and start and end
/// MPI. If not, it is a *guest*, and leaves all those as it finds them. It is one until `take_over_process` says
/// otherwise.
bool owns_process();
void set_owns_process(bool owns);

}  // namespace graft
