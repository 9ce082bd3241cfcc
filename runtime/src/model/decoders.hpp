#pragma once

#include <graft/runtime/model.hpp>

namespace graft {

/// Gives a link model the decoder of this name, as its module `decoder`. Throws InputError for an unknown name, and if
/// the model has one of its own.
void add_decoder(Model& model, const std::string& name, const ModelSpec& spec);

/// Gives a model of labelled pairs the built-in decoder, unless it has one. Throws InputError if that has other
/// outputs.
void add_decoder_of_labels(Model& model, const ModelSpec& spec);

/// Null if the scores are dot products.
Decoder* decoder_of(const Model& model);

/// Whether its scores of such embeddings are dot products with Decoder::queries.
bool has_queries(Decoder& decoder, const at::Tensor& embeddings);

}  // namespace graft
