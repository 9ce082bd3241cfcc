#pragma once

#include "runtime/src/task/metrics.hpp"
#include "runtime/src/task/task.hpp"

namespace graft {

/// All of it must outlive a scorer.
struct LabelSettings {
  const DatasetInfo* info = nullptr;
  const Objective* objective = nullptr;
  const Metrics* metrics = nullptr;
  const Batching* batching = nullptr;
  std::int64_t seed = 0;
};

/// Those that score a row of labels with these splits.
inline PurposeBits purposes_scoring(SplitBits splits) {
  PurposeBits purposes = bit_of(kPrediction);
  if ((splits & bit_of(kTrain)) != 0) purposes |= bit_of(kTraining);
  if ((splits & (bit_of(kValidation) | bit_of(kTest))) != 0) purposes |= bit_of(kEvaluation);
  return purposes;
}

/// For a row of labels for each vertex.
std::shared_ptr<Scorer> make_vertex_scorer(const LabelSettings& settings, const ScoringSite& site);
/// For labels that have Subjects.
std::shared_ptr<Scorer> make_subject_scorer(const LabelSettings& settings, const ScoringSite& site);

}  // namespace graft
