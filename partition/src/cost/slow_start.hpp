#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/src/cluster/link.hpp"

namespace graft {

/// The time that TCP loses on long links after pauses. Linux halves an idle connection's window for each
/// retransmission timeout that passes, and then doubles it again with each round trip.
class SlowStart {
 public:
  explicit SlowStart(std::size_t links) : idle_since_(links) {}

  /// Notes that `link` carries `bytes` from the time `start` on, and returns the seconds that this takes over its rate.
  double carry(int index, const Link& link, double bytes, double start) {
    constexpr double kLeastTimeoutSeconds = 0.2;
    constexpr double kFirstWindowBytes = 10 * 1448;
    const double round_trip = 2 * link.latency_seconds;
    const double full = link.bytes_per_second * round_trip;
    const double timeouts = std::floor(std::max(0.0, start - idle_since_[index]) / (round_trip + kLeastTimeoutSeconds));
    double lost = 0;
    double left = bytes;
    for (double window = std::max(kFirstWindowBytes, full * std::exp2(-timeouts)); window < std::min(full, left);) {
      lost += round_trip * (1 - (window / full));
      left -= window;
      window *= 2;
    }
    idle_since_[index] = std::max(idle_since_[index], start) + lost + (bytes / link.bytes_per_second);
    return lost;
  }

  /// The clock starts again, after a pass of so many seconds.
  void start_next_pass(double seconds) {
    for (double& since : idle_since_) since -= seconds;
  }

 private:
  std::vector<double> idle_since_;  // by link
};

}  // namespace graft
