#pragma once

#include "runtime/src/task/link/link_metrics.hpp"
#include "runtime/src/task/task.hpp"

namespace graft {

struct LinkSettings {
  DatasetInfo info;
  LinkOptions link;
  TrainOptions train;
  PredictOptions predict;
  Batching batching;  // the task fills it in
};

/// Predicting which pairs of vertices have an edge, from the model's outputs as their embeddings. Throws InputError
/// for settings that do not suit the dataset.
std::unique_ptr<Task> make_link_task(LinkSettings settings);

/// The first two must outlive it.
std::shared_ptr<Scorer> make_link_scorer(const LinkSettings& settings, const LinkMetrics& metrics,
                                         const ScoringSite& site);

}  // namespace graft
