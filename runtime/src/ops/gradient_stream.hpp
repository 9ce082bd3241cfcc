#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace graft {

/// Takes a weight's gradient while an operation is still forming it, one band of rows after another, so that the first
/// bands travel while the last are computed. A weight is known by its data.
class GradientStream {
 public:
  GradientStream() = default;
  GradientStream(const GradientStream&) = delete;
  GradientStream& operator=(const GradientStream&) = delete;
  virtual ~GradientStream() = default;

  virtual bool wants(const at::Tensor& weight) const = 0;

  /// The first `rows` rows of `gradient` will not change any more.
  virtual void take(const at::Tensor& weight, const at::Tensor& gradient, std::int64_t rows) = 0;
};

}  // namespace graft
