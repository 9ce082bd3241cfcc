#include "runtime/src/device/gpu/sum_tuner.hpp"

#include <algorithm>
#include <bit>

#include "core/src/util/stopwatch.hpp"

namespace graft {
namespace {

/// Below this, a kernel is over before its form could matter.
constexpr std::int64_t kLeastTunedValues = 1 << 24;
constexpr int kTimedRuns = 2;

}  // namespace

gpu::SumForm SumTuner::form_for(gpu::Sum job, const Runner& run) {
  if (insisted_) return *insisted_;
  if (job.edges.entries * job.out.width < kLeastTunedValues) return job.form;
  const Shape shape{job.out.width, job.weights.data == nullptr ? 0 : job.weights.width,
                    std::bit_width(static_cast<std::uint64_t>(job.edges.entries)) / 2};
  if (const auto found = fastest_.find(shape); found != fastest_.end()) return found->second;
  if (job.base.data == job.out.data) return job.form;

  const auto seconds_of = [&](gpu::SumForm form) {
    job.form = form;
    run(job, 1);  // which loads its code
    const Stopwatch watch;
    run(job, kTimedRuns);
    return watch.seconds();
  };
  std::array<double, gpu::kSumForms.size()> seconds{};
  std::ranges::transform(gpu::kSumForms, seconds.begin(), seconds_of);
  return fastest_[shape] = gpu::kSumForms.at(std::ranges::min_element(seconds) - seconds.begin());
}

}  // namespace graft
