#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

namespace graft {

struct RankPair {
  int from = 0;
  int to = 0;
};

/// The timing of a probe. Its flows run for `warm_seconds`, which takes TCP out of slow start and uses up the burst
/// that a traffic shaper allows, and are then timed for `timed_seconds`, several periods of a CPU quota.
struct ProbeTimes {
  double warm_seconds = 0;
  double timed_seconds = 0;

  static ProbeTimes for_round_trip(double seconds, double least_timed_seconds) {
    return {std::max(0.02 + (7 * seconds), least_timed_seconds / 4),
            std::max(0.06 + (3 * seconds), least_timed_seconds)};
  }
  double seconds() const { return warm_seconds + timed_seconds; }
};

struct LinkProbes {
  /// The one-way latency of each pair, in seconds. It is asked first, and once.
  std::function<std::vector<double>(std::span<const RankPair>)> latencies;
  /// Runs all the flows at once, each as fast as it can, and returns the bytes a second of each. They are timed for at
  /// least so many seconds.
  std::function<std::vector<double>(std::span<const RankPair>, double least_seconds)> rates;
  /// The time that the probes have taken so far.
  std::function<double()> seconds;
};

}  // namespace graft
