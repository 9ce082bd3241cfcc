#pragma once

namespace graft::test {

/// From now on, islands of emulated GPUs use Graft's adapter for NCCL, on stand-ins for NCCL and CUDA.
void use_stand_in_for_nccl();

}  // namespace graft::test
