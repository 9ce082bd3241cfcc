#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/src/graph/csr.hpp"
#include "core/src/graph/ids.hpp"

namespace graft {

/// A table with a row for each vertex, of its edges in the whole graph: their numbers, and the sums of their weights.
/// A self loop counts in all three pairs.
class DegreeTable {
 public:
  enum Column : std::uint8_t { kIn, kInWeight, kOut, kOutWeight, kLoops, kLoopWeight, kColumns };

  /// `graph` has the sources of each target.
  explicit DegreeTable(const Csr& graph);

  std::vector<float> rows_of(std::span<const GlobalId> vertices) const;

 private:
  std::vector<double> values_;
};

}  // namespace graft
