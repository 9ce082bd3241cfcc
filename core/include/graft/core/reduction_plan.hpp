#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace graft {

/// The size of the pieces in which rows and gradients travel. It is below the eager limit of Open MPI over TCP, so no
/// piece waits for a handshake that is queued behind other data on a slow link.
inline constexpr std::int64_t kChunkBytes = 32 << 10;

/// How an all-reduce travels. The buffer is dealt out in chunks to the trees in turn; each chunk is summed on its way
/// up its tree and copied on its way down. Every tree spans the same ranks.
struct ReductionPlan {
  static constexpr int kRoot = -1;
  static constexpr int kAbsent = -2;

  std::vector<std::vector<int>> parents;  // [tree][rank]: a rank, kRoot or kAbsent

  bool includes(int rank) const { return parents.front()[rank] != kAbsent; }
  bool has_one_rank() const { return std::ranges::max(parents.front()) == kRoot; }
};

}  // namespace graft
