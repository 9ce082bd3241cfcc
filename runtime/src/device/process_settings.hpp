#pragma once

#include <memory>
#include <span>

#include "core/src/cluster/host.hpp"

namespace graft {

/// Gives tensors their memory from Graft's pool, for good. It does nothing where Graft is a guest.
void use_memory_pool();

/// For a guest. From now on, the large tensors that a thread makes while it has a PooledTensors come from that pool, so
/// that a model's own operations fault in no fresh pages. All others come from the allocator that there was.
void lend_memory_pool();

class PooledTensors {
 public:
  PooledTensors();
  PooledTensors(const PooledTensors&) = delete;
  PooledTensors& operator=(const PooledTensors&) = delete;
  ~PooledTensors();
};

/// `threads` if that is not 0, or else OMP_NUM_THREADS, or else the rank's share of its host.
int choose_threads(std::span<const Host> hosts, int rank, int threads = 0);

/// While one lives, LibTorch and Graft's kernels have these settings. It then puts back the earlier ones.
class ComputeSettings {
 public:
  /// `tf32` lets a GPU's products round their inputs to 11 significant bits. Rank 0 warns if mpirun has bound a rank to
  /// one core of many.
  ComputeSettings(std::span<const Host> hosts, int rank, int threads, bool tf32);
  ComputeSettings(const ComputeSettings&) = delete;
  ComputeSettings& operator=(const ComputeSettings&) = delete;
  ~ComputeSettings();

 private:
  class MatmulPrecision;

  int former_threads_;
  int former_spin_milliseconds_;
  std::unique_ptr<MatmulPrecision> precision_;
};

}  // namespace graft
