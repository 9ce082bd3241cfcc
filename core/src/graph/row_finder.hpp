#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "core/src/graph/ids.hpp"

namespace graft {

/// The positions of some vertices in a table.
class RowFinder {
 public:
  explicit RowFinder(std::span<const GlobalId> vertices) {
    rows_.reserve(vertices.size());
    for (const GlobalId vertex : vertices) rows_.emplace_back(to_integer(vertex), rows_.size());
    std::ranges::sort(rows_);
  }

  /// -1 if it has none.
  Index operator()(Index vertex) const {
    const auto found = std::ranges::lower_bound(rows_, std::pair(vertex, 0));
    return found != rows_.end() && found->first == vertex ? found->second : -1;
  }

 private:
  std::vector<std::pair<Index, Index>> rows_;  // by vertex
};

}  // namespace graft
