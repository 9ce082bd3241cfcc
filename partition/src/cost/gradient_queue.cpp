#include "partition/src/cost/gradient_queue.hpp"

#include <algorithm>
#include <limits>

#include "core/src/graph/ids.hpp"
#include "partition/src/plan/workload.hpp"

namespace graft {

GradientQueue::Times GradientQueue::play(const Outcome& choice) const {
  constexpr double kStreamingWork = 0.25;  // of the forming, since each band reads the input again
  Times times;
  for (int step = count_of(sums_) - 1; step >= 0; --step) {
    const Sum& sum = sums_[step];
    const auto deferred = static_cast<double>(choice.deferred_bytes[step]);
    const double busy = (deferred == 0 ? 1 : 1 - (deferred / sum.bytes)) * sum.busy_seconds;
    const bool streams = std::ranges::count(choice.streamed_steps, step) > 0;
    const double bands = streams ? kGradientBands : 1;

    if (streams) times.extra_work += kStreamingWork * sum.forming_seconds;
    const double last_ready = sum.ready + times.extra_work;
    const double first_ready = last_ready - ((1 + kStreamingWork) * sum.forming_seconds * (bands - 1) / bands);
    times.link_free = std::max(std::max(times.link_free, first_ready) + busy, last_ready + (busy / bands));
  }
  return times;
}

GradientQueue::Outcome GradientQueue::settle(double computed) const {
  constexpr double kLeastGain = 0.01;  // of the pass
  if (sums_.empty()) return {};
  Outcome best{.done = std::numeric_limits<double>::infinity(),
               .deferred_bytes = std::vector<std::int64_t>(sums_.size())};
  const auto gains = [&](Outcome tried) {
    const Times times = play(tried);
    tried.done = std::max(computed + times.extra_work, times.link_free + sums_.front().delay_seconds);
    if (tried.done > (1 - kLeastGain) * best.done) return false;
    best = std::move(tried);
    return true;
  };
  gains(best);

  double booked_seconds = 0;
  for (std::size_t step = 1; step < sums_.size(); ++step) {
    const Sum& sum = sums_[step];
    const double seconds = std::min(sum.forward_seconds - sum.delay_seconds - booked_seconds,
                                    sum.busy_seconds * sum.deferrable_bytes / std::max(1.0, sum.bytes));
    if (seconds <= 0) continue;
    Outcome tried = best;
    tried.deferred_bytes[step] = static_cast<std::int64_t>(sum.bytes * seconds / sum.busy_seconds);
    if (gains(std::move(tried))) booked_seconds += seconds;
  }

  for (int step = count_of(sums_) - 1; step >= 0; --step) {
    Outcome tried = best;
    tried.streamed_steps.push_back(step);
    gains(std::move(tried));
  }
  if (booked_seconds == 0) best.deferred_bytes.clear();
  return best;
}

}  // namespace graft
