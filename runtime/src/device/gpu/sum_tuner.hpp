#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <tuple>

#include "runtime/src/device/gpu/jobs.hpp"

namespace graft {

/// Chooses the form of each Sum by timing all on the GPU, the first time that a large one of its shape comes. It is the
/// computing thread's.
class SumTuner {
 public:
  /// Runs a job so many times, and waits for the GPU.
  using Runner = std::function<void(const gpu::Sum&, int times)>;

  /// For tests and benchmarks; none lets it choose again.
  void insist_on(std::optional<gpu::SumForm> form) { insisted_ = form; }

  /// It may run the job several times, if that gives the same result.
  gpu::SumForm form_for(gpu::Sum job, const Runner& run);

 private:
  using Shape = std::tuple<std::int64_t, std::int64_t, int>;  // the width, the heads, and the size class of the edges

  std::optional<gpu::SumForm> insisted_;
  std::map<Shape, gpu::SumForm> fastest_;
};

}  // namespace graft
