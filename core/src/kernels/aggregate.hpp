#pragma once

#include <span>

#include "core/src/kernels/matrix.hpp"

namespace graft {

/// out[t] = base[t] + target_scale[t] * (sum over s in edges[t] of weight(s, t) * source_scale[s] * in[s])
///
/// An empty scale is all ones. `base` is zero beyond its rows, and may be `out` itself. Each row is summed in the order
/// of its edges, so the result does not depend on the number of threads. The gradient is the same operation on the
/// transposed edges with the scales swapped.
struct Aggregation {
  const Csr* edges = nullptr;
  ConstMatrix in;
  Matrix out;
  std::span<const float> source_scale;
  std::span<const float> target_scale;
  ConstMatrix base;
  bool weighted = false;  // whether the weights of `edges` count
  Index first_row = 0;    // of `edges`, that `out` and `base` start with; for `aggregate_rows`
};

/// Computes all rows, sharing them out among the threads by edges.
void aggregate(const Aggregation& job);

/// Computes rows [first, last) on the calling thread.
void aggregate_rows(const Aggregation& job, Index first, Index last);

}  // namespace graft
