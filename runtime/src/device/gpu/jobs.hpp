#pragma once

#include <array>
#include <cstdint>
#include <variant>

#include "core/src/kernels/adam.hpp"
#include "core/src/kernels/loss.hpp"
#include "core/src/kernels/matrix.hpp"
#include "core/src/util/hash.hpp"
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
  std::int64_t entries = 0;   // of those rows
};

/// How a Sum is shared out among threads. All add in the same order, and so give the same bits.
enum class SumForm : std::uint8_t {
  kThreadPerColumns,  // a thread has up to four neighbouring columns of a row, and four edges in flight
  kDeep,              // the same with eight
  kWarpPerRow,        // a warp has a row, and each of its threads two such groups of columns
  kWideWarpPerRow,    // the same with four
};
inline constexpr std::array kSumForms{SumForm::kThreadPerColumns, SumForm::kDeep, SumForm::kWarpPerRow,
                                      SumForm::kWideWarpPerRow};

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
  SumForm form = SumForm::kThreadPerColumns;
};

struct Maximum {
  Pattern edges;
  ConstMatrix in;
  Matrix out;
};

/// Counts each target's sources that tie for the maximum.
struct TieCounts {
  Pattern edges;
  ConstMatrix in;
  Matrix out;
  ConstMatrix most;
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

struct MarkPositive {
  ConstMatrix in;
  BitMatrix out;
};

struct ReluGradient {
  float scale = 1;
  ConstBitMatrix passed;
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

/// For each row, its best class under cross-entropy, and else whether all its labels are predicted; -1 outside the
/// split.
struct RowVerdicts {
  LossKind kind = LossKind::cross_entropy;
  ConstMatrix scores;
  ConstMatrix labels;
  const SplitBits* splits = nullptr;
  SplitBits split = 0;
  Matrix out;
};

/// Each row of `out` has the counts of one slice of the rows: kCounts values for each class.
struct SliceCounts {
  enum Count : std::uint8_t { kRows, kCorrect, kHits, kPredicted, kActual, kCounts };

  RowVerdicts rows;  // which have been run
  Matrix out;
};

/// Its matrices have one column.
struct AdamStep : graft::AdamStep {};

/// Uniform draws between 0 and 1: `width` for each vertex or edge, one after the other in the one column of `out`.
struct UniformDraws {
  std::uint64_t key = 0;
  const std::int64_t* ids = nullptr;      // of the vertices, or of the edges' sources
  const std::int64_t* targets = nullptr;  // null for vertices
  std::int64_t width = 1;
  Matrix out;

  constexpr float draw(std::int64_t at) const {
    constexpr unsigned kBits = 23;
    const std::int64_t row = at / width;
    const std::uint64_t id = ids[row] + (targets == nullptr ? 0 : scramble(targets[row] * kSplitMixStep));
    const std::uint64_t bits = scramble(scramble((id * kSplitMixStep) + key) + ((at % width) * kSplitMixStep));
    return (static_cast<float>(bits >> (64 - kBits)) + 0.5F) / (1U << kBits);
  }
};

using Job = std::variant<Sum, Maximum, TieCounts, TieGradient, WithTarget, Dots, GatherRows, Activate, MarkPositive,
                         ReluGradient, DropSparse, RowLosses, RowVerdicts, SliceCounts, AdamStep, UniformDraws>;

}  // namespace graft::gpu
