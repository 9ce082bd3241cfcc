#pragma once

#include <memory>
#include <span>

#include "partition/src/migration/migration.hpp"

namespace graft {

/// The migration for one purpose.
struct PlannedPass {
  const Demand* demand = nullptr;
  std::shared_ptr<const Migration> migration;
};

/// What a rank needs before it has any row.
double fixed_bytes(const Workload& workload);

/// A rank's peak: the features and edges of all passes, which it holds throughout, and the activations of the largest.
double peak_bytes(std::span<const PlannedPass> passes, int rank);

}  // namespace graft
