#pragma once

#include <graft/runtime/model.hpp>

#include "runtime/src/device/device.hpp"
#include "runtime/src/task/link/pair_sampler.hpp"

/// From embeddings to the scores of pairs. A null decoder stands for the dot product.
namespace graft {

/// A score for each pair of rows of `table`, with its gradient. The dot product needs no tensor of pairs by width.
at::Tensor score_pairs(const Device& device, Decoder* decoder, const at::Tensor& table, PairRows pairs);
/// The same as [pairs, outputs], from a decoder that gives so many.
at::Tensor score_pairs(const Device& device, Decoder* decoder, const at::Tensor& table, PairRows pairs,
                       std::int64_t outputs);

/// [sources, targets], without a gradient.
at::Tensor score_all_pairs(Decoder* decoder, Index relation, const at::Tensor& sources, const at::Tensor& targets);

}  // namespace graft
