#pragma once

#include <span>
#include <vector>

#include "datasets/src/data/dataset.hpp"
#include "runtime/src/exchange/edge_filter.hpp"

namespace graft {

/// For each of some pairs: the edges between its ends, in both directions, which a pass that scores it leaves out.
struct HiddenPairs {
  std::vector<HiddenEdge> edges;
  std::vector<std::int64_t> firsts{0};

  void add(const Dataset& dataset, Index source, Index target);
  std::span<const HiddenEdge> operator[](Index pair) const {
    return {edges.begin() + firsts[pair], edges.begin() + firsts[pair + 1]};
  }
};

void fields(auto& archive, MaybeConst<HiddenPairs> auto& self) { archive(self.edges, self.firsts); }

}  // namespace graft
