#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <vector>

namespace graft {

/// A function of contiguous tensors, and its gradient.
struct Rule {
  enum Keeps : std::uint8_t { kNothing = 0, kInputs = 1, kOutput = 2, kBoth = 3 };
  using Tensors = std::vector<at::Tensor>;

  std::function<at::Tensor(const Tensors& inputs)> forward;
  /// `saved` is the inputs and then the output, as far as `keeps` says. Returns a gradient for each input.
  std::function<Tensors(const at::Tensor& gradient, const Tensors& saved)> backward;
  Keeps keeps = kNothing;
};

/// Runs the rule as a node of the autograd graph.
at::Tensor run_with_autograd(Rule rule, Rule::Tensors inputs);

}  // namespace graft
