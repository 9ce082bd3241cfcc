#pragma once

#include <string>
#include <vector>

#include <graft/runtime/model.hpp>

namespace graft {

struct CheckOptions {
  std::vector<std::string> overrides;  // KEY=VALUE, such as model.layers=3 or model.options.alpha=0.2
  std::vector<int> ranks{2, 3, 5};
  double tolerance = 1e-3;  // relative to the largest score, or the largest gradient
};

struct CheckResult {
  bool passed = false;
  std::string message;  // the first difference or error, or what was compared

  explicit operator bool() const { return passed; }
};

/// For a model's own tests: compares its scores, in training and in evaluation, and its gradients on several ranks with
/// those on one. The ranks are threads of this process, so it needs no mpirun. The graph is small and awkward, and the
/// plans have replicas, relays and partial sums where the model allows them.
CheckResult check_model(const ModelFactory& factory, const CheckOptions& options = {});

}  // namespace graft
