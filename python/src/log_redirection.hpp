#pragma once

#include <memory>

namespace graft::python {

/// While any of the returned owners lives, what the engine prints and logs goes to Python's logger "graft". The
/// caller holds the GIL.
std::shared_ptr<void> redirect_logs();

}  // namespace graft::python
