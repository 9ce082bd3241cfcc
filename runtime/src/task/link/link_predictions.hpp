#pragma once

#include "runtime/src/task/link/link_task.hpp"
#include "runtime/src/task/scorer.hpp"

namespace graft {

/// Collective: the embeddings, and the tables that predict.pairs and predict.top_k ask for. docs/files.md has them.
void write_link_predictions(const LinkSettings& settings, const ScoringSite& site, const LinkSupervision& own,
                            const PredictionFiles& files, const at::Tensor& outputs);

}  // namespace graft
