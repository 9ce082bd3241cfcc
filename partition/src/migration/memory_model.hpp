#pragma once

#include <memory>
#include <span>

#include "core/src/config/toggle.hpp"
#include "partition/src/migration/migration.hpp"

namespace graft {

/// The migration for one purpose.
struct PlannedPass {
  const Demand* demand = nullptr;
  std::shared_ptr<const Migration> migration;
};

/// What a rank needs before it has any row.
double fixed_bytes(const Workload& workload);

/// A rank's memory under one choice of what to offload.
struct MemoryUse {
  Offload offload = Offload::none;
  double peak_bytes = 0;
  double seconds = 0;  // that offloading adds to the first of the passes
};

/// A rank's peak: the features and edges of all passes, which it holds throughout, and the activations of the largest.
/// With `offload` left to Graft, it offloads the least that lets the rank fit.
MemoryUse memory_use(std::span<const PlannedPass> passes, int rank, const RankSpec& spec, Toggle offload);

}  // namespace graft
