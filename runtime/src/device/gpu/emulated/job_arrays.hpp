#pragma once

#include "runtime/src/device/gpu/emulated/memory.hpp"
#include "runtime/src/device/gpu/jobs.hpp"

namespace graft::emulated {

/// The same job on the values behind its addresses. Throws std::logic_error if an array is not the GPU's, or is
/// shorter than the job reads or writes, whether by its shape or by an index.
gpu::Job resolve_arrays(gpu::Job job, Memory& memory);

}  // namespace graft::emulated
