#pragma once

#include <span>
#include <vector>

#include "core/src/kernels/matrix.hpp"

/// Kernels with a row of values for each edge. No result depends on the number of threads.
namespace graft {

/// Edges in the orders that forward and backward need. They are numbered as they lie in `sources_of_target`.
struct EdgeIndex {
  EdgeIndex(Csr edges, Index sources);

  Csr sources_of_target;
  Csr targets_of_source;
  Csr edges_of_target;
  Csr edges_of_source;  // in the order of `targets_of_source`
  std::vector<Index> target_of_edge;
};

/// out[i] = in[rows[i]]
void gather_rows(std::span<const Index> rows, ConstMatrix in, Matrix out);

/// out[i] = rows[left[i]] . rows[right[i]]
void pair_dots(std::span<const Index> left, std::span<const Index> right, ConstMatrix rows, Matrix out);

/// The softmax of each column over the edges into each target.
void edge_softmax(const EdgeIndex& edges, ConstMatrix scores, Matrix out);
void edge_softmax_backward(const EdgeIndex& edges, ConstMatrix output, ConstMatrix gradient, Matrix out);

/// out[t] = sum over the edges e from s to t of weights[e] * in[s]. With k columns of weights, `in` is k heads side by
/// side, each with a weight of its own.
void weighted_sum(const EdgeIndex& edges, ConstMatrix weights, ConstMatrix in, Matrix out);
/// Both gradients, in one pass over the edges.
void weighted_sum_backward(const EdgeIndex& edges, ConstMatrix weights, ConstMatrix in, ConstMatrix gradient,
                           Matrix weights_gradient, Matrix in_gradient);

/// GATv2's scores. For each head, an edge from s to t gets attention . leaky_relu(sources[s] + targets[t]).
struct AdditiveScores {
  ConstMatrix sources;
  ConstMatrix targets;
  ConstMatrix attention;  // a row for each head
  float slope = 0;        // below zero
};

void additive_scores(const EdgeIndex& edges, const AdditiveScores& job, Matrix out);
/// For each source, and each target, and each of its columns: the sum over its edges of their head's `gradient` times
/// the slope of leaky_relu. All three gradients follow from those row by row.
void sum_slopes(const EdgeIndex& edges, const AdditiveScores& job, ConstMatrix gradient, Matrix of_sources,
                Matrix of_targets);

/// out[t] = the highest in[s] over s in edges[t], column by column; zeros without edges.
void maximum(const Csr& edges, ConstMatrix in, Matrix out);
/// The gradient of `maximum` has two halves, since values that tie share it equally, in whichever order they come.
/// out[t] = how many in[s] over s in edges[t] equal most[t]
void count_ties(const Csr& edges, ConstMatrix in, ConstMatrix most, Matrix out);
/// out[s] = the sum of shares[t] over those t in transposed[s] for which in[s] equals most[t]
void spread_over_ties(const Csr& transposed, ConstMatrix in, ConstMatrix most, ConstMatrix shares, Matrix out);

}  // namespace graft
