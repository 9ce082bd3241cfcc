#pragma once

#include <cstdint>
#include <vector>

#include "core/src/graph/csr.hpp"

/// How the edges are shared out among a GPU's threads. A row with few edges is one task. A *hub* is cut into *pieces*,
/// which other warps reduce, and whose results a second kernel combines in order; so nothing needs an atomic operation.
namespace graft::gpu {

inline constexpr std::int64_t kPieceEdges = 256;

struct Piece {
  std::int64_t first_entry = 0;
  Index row = 0;
};

struct Hub {
  std::int64_t first_piece = 0;
  Index row = 0;
};

struct Pieces {
  explicit Pieces(const Csr& csr) {
    for (Index row = 0; row < csr.rows(); ++row) {
      if (csr.degree(row) <= kPieceEdges) continue;
      hubs.push_back({std::ssize(pieces), row});
      for (std::int64_t first = csr.offsets[row]; first < csr.offsets[row + 1]; first += kPieceEdges)
        pieces.push_back({first, row});
    }
  }

  std::vector<Piece> pieces;
  std::vector<Hub> hubs;
};

}  // namespace graft::gpu
