#pragma once

#include <span>

#include "core/src/cluster/host.hpp"

namespace graft {

/// Gives tensors their memory from Graft's pool.
void use_memory_pool();

/// `threads` if that is not 0, or else OMP_NUM_THREADS, or else the rank's share of its host.
int choose_threads(std::span<const Host> hosts, int rank, int threads = 0);

/// Uses the pool, and sets this rank's threads, for LibTorch and Graft's kernels alike. Rank 0 warns if mpirun has
/// bound a rank to one core of many.
void prepare_process(std::span<const Host> hosts, int rank, int threads);

/// Lets a GPU's products round their inputs to 11 significant bits.
void allow_tf32(bool allowed);

}  // namespace graft
