#pragma once

#include <vector>

#include "core/src/config/config.hpp"
#include "datasets/src/data/dataset.hpp"

/// What Graft sets, from the dataset, where the user has set no key. None of it depends on the cluster.
namespace graft {

/// The type, the learned rows, the recency and the decoder of a built-in model that starts without weights.
std::vector<Choice> choose_model(const Config& config, const Dataset& dataset);

/// The positive class, and the metric that picks the best epoch.
std::vector<Choice> choose_for_rare_classes(const TrainOptions& train, const DatasetInfo& info);

/// As given, or as `choose_batches` has it.
std::int64_t batch_size_of(const Config& config, const DatasetInfo& info);
/// Where a label must not see all edges: the size of a batch, and the epochs that suit it.
std::vector<Choice> choose_batches(const Config& config, const DatasetInfo& info);

/// How often to evaluate.
std::vector<Choice> choose_evaluations(const Config& config, const DatasetInfo& info);

}  // namespace graft
