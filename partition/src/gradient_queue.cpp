#include "gradient_queue.hpp"

#include <algorithm>

namespace graft {

double GradientQueue::free_at(const std::vector<std::int64_t>& deferred) const {
  double free = 0;
  for (std::size_t step = sums_.size(); step-- > 0;) {
    const Sum& sum = sums_[step];
    const double sent = deferred[step] == 0 ? 1 : 1 - (static_cast<double>(deferred[step]) / sum.bytes);
    free = std::max(free, sum.ready) + (sent * sum.busy_seconds);
  }
  return free;
}

GradientQueue::Outcome GradientQueue::settle(double computed) const {
  constexpr double kLeastGain = 0.01;  // of the pass
  if (sums_.empty()) return {};
  const auto end_with = [&](const std::vector<std::int64_t>& deferred) {
    return std::max(computed, free_at(deferred) + sums_.front().delay_seconds);
  };
  std::vector<std::int64_t> deferred(sums_.size());
  double booked_seconds = 0;
  for (std::size_t step = 1; step < sums_.size(); ++step) {
    const Sum& sum = sums_[step];
    const double seconds = std::min(sum.forward_seconds - sum.delay_seconds - booked_seconds,
                                    sum.busy_seconds * sum.deferrable_bytes / std::max(1.0, sum.bytes));
    if (seconds <= 0) continue;
    std::vector<std::int64_t> tried = deferred;
    tried[step] = static_cast<std::int64_t>(sum.bytes * seconds / sum.busy_seconds);
    if (end_with(tried) > (1 - kLeastGain) * end_with(deferred)) continue;
    deferred = std::move(tried);
    booked_seconds += seconds;
  }
  return {end_with(deferred), booked_seconds > 0 ? deferred : std::vector<std::int64_t>()};
}

}  // namespace graft
