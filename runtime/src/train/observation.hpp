#pragma once

#include <map>
#include <string>

#include "runtime/src/train/set_up.hpp"

/// What a model computes on ranks that are threads, for comparing.
namespace graft {

/// Tensors that must not depend on the plan, by what to call them.
struct Observation {
  std::map<std::string, at::Tensor> scores;  // of all vertices, with zeros outside the pass's splits
  std::map<std::string, at::Tensor> gradients;
};

inline constexpr const char* kTrainingScores = "the scores in training";
inline constexpr const char* kEvaluationScores = "the scores in evaluation";
std::string gradient_name(const std::string& parameter);

/// The gradients are those of a loss that has these slopes at the training scores: another one for every score.
at::Tensor slopes_of_loss(const at::Tensor& vertices, std::int64_t outputs);

struct ObservedJob {
  JobRequest request;
  std::function<Dataset()> dataset;
};

/// One pass of each kind, on a cluster so ragged that a small graph gets every kind of migration. Throws the first
/// error of any rank.
Observation observe(const ObservedJob& job, Config config, int ranks);

/// Empty if there is none. The `tolerance` is relative to a tensor's largest value, and `origin` says where the
/// expected ones come from.
std::string first_difference(const Observation& expected, const Observation& actual, double tolerance,
                             const std::string& origin);

}  // namespace graft
