#pragma once

#include <cstdint>
#include <variant>

#include "core/src/kernels/loss.hpp"
#include "core/src/kernels/matrix.hpp"
#include "runtime/src/device/gpu/pieces.hpp"

/// What a GPU can be asked to compute. Every pointer is to its memory, and a null pointer stands for all ones.
namespace graft::gpu {

/// A Csr, with its hubs cut into pieces.
struct Pattern {
  const std::int64_t* offsets = nullptr;
  const Index* columns = nullptr;
  Index rows = 0;
  const Piece* pieces = nullptr;
  std::int64_t piece_count = 0;
  const Hub* hubs = nullptr;
  std::int64_t hub_count = 0;
  float* partials = nullptr;  // scratch space: a row of the result for each piece
};

/// An Aggregation, whose weights may be those of `weighted_sum`.
struct Sum {
  Pattern edges;
  ConstMatrix in;
  Matrix out;
  ConstMatrix weights;                   // a row for each edge, and a column for each head
  const Index* edge_of_entry = nullptr;  // none: the edges are numbered as the entries
  const float* source_scale = nullptr;
  const float* target_scale = nullptr;
  ConstMatrix base;
};

struct Maximum {
  Pattern edges;
  ConstMatrix in;
  Matrix out;
};

/// Divides each target's gradient by the number of its sources that tie for the maximum.
struct TieShares {
  Pattern edges;
  ConstMatrix in;
  Matrix out;
  ConstMatrix most;
  ConstMatrix gradient;
};

/// Adds up, for each source, the shares of the targets whose maximum it is.
struct TieGradient {
  Pattern edges;  // transposed
  ConstMatrix in;
  Matrix out;
  ConstMatrix most;
  ConstMatrix shares;
};

/// Combines each edge's values with its target's.
struct WithTarget {
  enum Kind : std::uint8_t {
    kExponential,  // exp(in - target)
    kQuotient,     // in / target
    kSoftmaxSlope  // factor * (in - target)
  };

  Kind kind = kExponential;
  const Index* target_of_edge = nullptr;
  ConstMatrix targets;
  ConstMatrix in;
  Matrix out;
  ConstMatrix factor;
};

/// For each edge and head, the product of the source's and the target's slices.
struct Dots {
  const Index* source_of_edge = nullptr;
  const Index* target_of_edge = nullptr;
  ConstMatrix sources;
  ConstMatrix targets;
  Matrix out;
};

struct GatherRows {
  const Index* rows = nullptr;
  ConstMatrix in;
  Matrix out;
};

struct Drop {
  float probability = 0;
  std::uint64_t key = 0;
  const GlobalId* ids = nullptr;
};

struct Activate {
  const float* bias = nullptr;  // none: zeros
  bool relu = false;
  Drop drop;
  ConstMatrix in;
  Matrix out;
};

struct ReluGradient {
  float scale = 1;
  ConstMatrix output;
  ConstMatrix in;
  Matrix out;
};

/// `in` and `out` have a row of one value for each entry.
struct DropSparse {
  Drop drop;
  const Index* row_of_entry = nullptr;
  const Index* column_of_entry = nullptr;
  ConstMatrix in;
  Matrix out;
};

/// A LossJob. `out` gets each row's loss, unscaled.
struct RowLosses {
  LossKind kind = LossKind::cross_entropy;
  ConstMatrix scores;
  ConstMatrix labels;
  const SplitBits* splits = nullptr;
  SplitBits split = 0;
  const float* class_weights = nullptr;
  float scale = 1;
  Matrix gradient;
  Matrix out;
};

using Job = std::variant<Sum, Maximum, TieShares, TieGradient, WithTarget, Dots, GatherRows, Activate, ReluGradient,
                         DropSparse, RowLosses>;

}  // namespace graft::gpu
